// The two steps of a bulk load: its files go into a temporary table, and a few statements then apply that to the
// objects' table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "dataset/bulk/data_folder.h"
#include "dataset/location/link.h"
#include "dataset/location/write_transaction.h"
#include "db/staging_table.h"

namespace tablecast::dataset::bulk {

// What one action's files hold for one schema, checked, in a temporary table with one row for each id.
struct StagedRows {
  db::StagingTable table;
  std::size_t slot = 0;
  Operation operation = Operation::upsert;
  std::int64_t read = 0;
  std::int64_t ids = 0;
  std::vector<std::size_t> given;  // The properties that any row gives, by position among the fields.

  // The table's columns. They are numbered, so that none can clash with a property.
  static std::string value_of(std::size_t field) { return formatted("v{}", field); }
  static std::string flag_of(std::size_t field) { return formatted("has{}", field); }  // PATCH only: 1 if given.
};

struct StagingOrder {
  const Action& action;
  const ObjectSchema& schema;
  const ObjectTable& table;
  const DataFolder& folder;
  const std::vector<connect::StoredFile>& files;
};

// Streams the files into a new temporary table `name`. It touches no object, so it needs no writer. Rows
// that share an id become the one row that has the effect of them all, in order.
StagedRows stage_rows(Link& link, const std::string& name, const StagingOrder& order);

// Applies staged rows to their schema's table in a few statements, and tells the feed. They must have been staged on
// the transaction's own connection.
Counts change_table(WriteTransaction& transaction, const StagedRows& staged);

}  // namespace tablecast::dataset::bulk
