// What a stream keeps about its feed, the connector that reads a source's changes: how far it has read, and its notes
// on what it has made at the source, such as a replication slot. Write inside a Transaction.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "catalog/database.h"
#include "model/definition.h"

namespace tablecast::catalog {

// All that is needed to remove what a deleted function's feed made outside.
struct Leftover {
  FunctionKey function;
  std::optional<ConnectionKey> connection;
  ConnectorUse connector;  // A dataset's has no type.
  std::string notes;
};

class Feeds {
 public:
  explicit Feeds(Database& database) : database_(database) {}

  // Keeps the function's notes, if it has any.
  void describe(FunctionKey function, std::optional<ConnectionKey> connection, const ConnectorUse& connector);
  std::string notes(FunctionKey function);
  void set_notes(FunctionKey function, const std::string& notes);

  // Of functions that are no longer streams, given those that are.
  std::vector<Leftover> leftovers(const std::vector<FunctionKey>& streams);
  void forget(FunctionKey function);
  // A stream publisher's notes with each connection that describe() has replaced, newest first.
  std::vector<Leftover> earlier(FunctionKey function);
  void forget_earlier(FunctionKey function);

  std::string position(FunctionKey function);
  // Outside a run, for a log that moved on with no change. False if the position is no longer `from`.
  bool move_position(FunctionKey function, const std::string& from, const std::string& to);

 private:
  Database& database_;
};

}  // namespace tablecast::catalog
