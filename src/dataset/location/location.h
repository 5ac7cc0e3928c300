// A dataset's location: the database that holds its objects, as ordinary rows and columns. It is a SQLite file of our
// own (the embedded location), or the user's PostgreSQL, MySQL or Snowflake.
//
// Each schema has one table. A *slot* is a schema's position in the dataset, and so names its table. Users may also
// change the tables themselves, which we call *direct SQL*. The location's *feed* gives every committed change in
// order, so that it can become events and versions.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "base/files.h"
#include "connect/change_feed.h"
#include "dataset/location/write_transaction.h"
#include "dataset/schema/object_schema.h"
#include "model/connection.h"
#include "model/home.h"
#include "model/scan.h"

namespace tablecast::dataset {

struct LocationSettings {
  std::string type;       // "embedded", "postgres", "mysql" or "snowflake".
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
// For a change that was captured, as capture cannot tell how it was made. After `captures` is switched, the feed first
// gives what was left from before, named as it was then.
constexpr std::string_view made_by_unknown = "captured";

// All of a location's tables as of one moment. It neither waits for a writer nor delays one. Used from one thread.
class Snapshot {
 public:
  explicit Snapshot(std::unique_ptr<Link> link);

  // Every object, in no particular order, as a file in `folder`, with the columns of ObjectSchema::columns().
  Scan scan(std::size_t slot, const ScratchFolder& folder);

 private:
  std::unique_ptr<Link> link_;
};

// Snapshot::scan, in whatever transaction `link` has open.
Scan scan_table(Link& link, std::size_t slot, const ScratchFolder& folder);

// Thread-safe. Its errors hold no secret.
class Location {
 public:
  // Connects only when it is first used, and again after losing a connection. `stop` ends whatever it is doing.
  Location(LocationSettings settings, ObjectSchemas schemas, const Home& home, std::stop_token stop);

  const ObjectSchemas& schemas() const;

  // Throws what migrate() would refuse or capture would lack, and changes nothing.
  void check();
  // Creates what is missing, adds optional properties, and turns capture on or off. It can be repeated.
  void migrate();
  // True if an embedded file was made with fewer guards than migrate() would give it.
  bool lacks_triggers();
  // Connects anew, tries each table, and says what it reached. It changes nothing.
  std::string probe(const std::stop_token& stop);
  // For a dataset that is being deleted. Its tables stay, free for the next dataset that defines them.
  void release();

  // Waits to become the one writer, and begins a bulk transaction on a connection of its own. Other writes wait until
  // it is destroyed. Both of these must end before the location does, and `stop` interrupts them. `prepare` gets the
  // connection first, for what needs no write lock, such as filling temporary tables. It may be called again, after a
  // rollback.
  std::unique_ptr<WriteTransaction> write(const std::stop_token& stop, const std::function<void(Link&)>& prepare);
  std::unique_ptr<Snapshot> snapshot(const std::stop_token& stop);
  // `text` without the connection's secrets: for the errors of those two.
  std::string redact(std::string_view text) const;

  // A feed of shape `mirror`, with one slot for each schema, whose columns are ObjectSchema::columns(). It does not use
  // its session's connection. Commits may fall differently when changes come again. A snapshot first gives the changes
  // after the position that is given with it, or with none all that are still in the outbox.
  std::shared_ptr<const connect::ChangeFeed> feed();

  LinkPool& pool() { return *pool_; }

 private:
  std::shared_ptr<LinkPool> pool_;
};

}  // namespace tablecast::dataset
