// The database that holds a dataset's objects, as ordinary rows and columns.
#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "connect/change_feed.h"
#include "dataset/object_schema.h"
#include "model/connection.h"
#include "model/home.h"

namespace tablecast::dataset {

struct LocationSettings {
  std::string type;       // "embedded", "postgres" or "mysql".
  Connection connection;  // Checked, with its paths absolute. An embedded one has only `path`, a file that is ours.
  std::string owner;      // Names this data folder and dataset, so that a second one is refused the same tables.
  // Whether the feed gives every change, direct SQL included. Otherwise it gives those made through this server.
  bool captures = false;
};

// The connector whose connection fields a type of location takes, or empty for the embedded one. Throws `invalid` for
// an unknown type.
std::string connector_of_location(const std::string& type);

// How a change was made: the `transaction` of each Change from a feed that does not capture.
constexpr std::string_view made_by_api = "api";
constexpr std::string_view made_in_bulk = "bulk";

// Thread-safe. Its errors hold no secret.
class Location {
 public:
  // Connects only when it is first used, and again after losing a connection. `stop` ends whatever it is doing.
  Location(LocationSettings settings, ObjectSchemas schemas, const Home& home, std::stop_token stop);
  ~Location();

  const ObjectSchemas& schemas() const;

  // Throws what migrate() would refuse, and changes nothing.
  void check();
  // Creates what is missing, adds optional properties, and turns capture on or off. It can be repeated.
  void migrate();

  // A mirror with one slot for each schema, whose columns are ObjectSchema::columns(). It does not use its session's
  // connection.
  std::shared_ptr<const connect::ChangeFeed> feed();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tablecast::dataset
