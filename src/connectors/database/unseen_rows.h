// An incremental query reads its most recent rows again in each run (see cursor.h). This drops the ones that an earlier
// run has published, which it knows by their hashes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "connectors/database/cursor_state.h"
#include "db/session.h"

namespace tablecast::connect::database {

// The last column of a cursor's queries, which is 1 or 0.
constexpr std::string_view flag_column = "tablecast_flag";

// Passes on the rows of a cursor's window that the slot has not had, without their flag. Remembers those that have it
// set.
class UnseenRows final : public db::RowSink {
 public:
  // The cursor's column is the first of `identity_columns`. More than `most_without_value` nulls in it are refused.
  UnseenRows(SeenRows earlier, std::vector<std::string> identity_columns, std::int64_t most_without_value,
             db::RowSink& rows);

  std::optional<ColumnType> override_for(std::string_view column) const override;
  void start(const Schema& schema) override;
  void add(const std::function<Value(std::size_t, Arena&)>& cell) override;

  std::int64_t left_out() const { return unchanged_; }
  // Whether the result has shown itself to be of the same data as the earlier rows.
  bool continues_earlier_rows() const { return unchanged_ > 0 && has_related_columns_; }
  // Whether several rows came again, and each differed in a column other than its keys and its cursor.
  bool finds_all_changed() const;
  SeenRows finish();

 private:
  using Places = std::vector<std::size_t>;

  void read_row(const std::function<Value(std::size_t, Arena&)>& cell);
  std::uint64_t hash(const Places& places, bool is_identity);
  bool take_earlier(const RowHash& row);

  SeenRows earlier_;
  SeenRows seen_;
  std::int64_t room_without_value_;
  db::RowSink& rows_;

  Places identity_, content_, earlier_identity_, earlier_content_;
  bool compares_content_ = true;
  bool has_related_columns_ = true;
  std::vector<std::uint32_t> taken_;  // How many equal rows have come, at the place of the first in `earlier_`.
  std::int64_t unchanged_ = 0;
  std::int64_t changed_ = 0;

  Arena arena_;
  std::vector<Value> row_;
  std::string encoded_;
};

}  // namespace tablecast::connect::database
