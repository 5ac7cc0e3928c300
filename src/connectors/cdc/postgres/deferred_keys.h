// Reorders a transaction's changes to tables with a DEFERRABLE key, so that no two rows ever share one.
//
// `SET id = id + 1` logs that row 1 became 2 while the old row 2 is still there. Applied by key, that loses a row. So a
// row that takes a key is held until the commit, when keys are unique, and takes in what else happens to it meanwhile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "connectors/cdc/postgres/relation.h"

namespace tablecast::connect::postgres {

class DeferredKeys {
 public:
  // `pass` gets the messages that result.
  explicit DeferredKeys(std::function<void(std::string_view)> pass) : pass_(std::move(pass)) {}

  // An insert, an update or a delete.
  void take_change(std::string_view message, const Relation& relation);
  // Also before a table is truncated or altered, which PostgreSQL allows only while its keys are unique.
  void release(Oid id);
  void release_all();

  std::size_t bytes() const { return bytes_; }  // About how many it holds.

 private:
  void hold(Oid id, std::string row);
  bool drop(Oid id, const std::string& row);
  void pass(char kind, Oid id, char side, std::string_view row) const;

  std::function<void(std::string_view)> pass_;
  std::map<Oid, std::unordered_multimap<std::string, std::int64_t>> rows_;  // Each with its place in the log.
  std::int64_t taken_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace tablecast::connect::postgres
