#include "dataset/bulk/table_change.h"

#include <algorithm>

#include "base/text.h"

namespace tablecast::dataset::bulk {
namespace {

using namespace connect::sql;
using Syntax = Dialect::Syntax;

class TableChange {
 public:
  TableChange(Writing& writing, const StagedRows& staged)
      : writing_(writing),
        database_(writing.sql()),
        syntax_(database_.dialect().syntax),
        staged_(staged),
        table_(writing.table(staged.slot)),
        columns_(table_.quoted_columns),
        version_(columns_.size() - 3),
        id_(formatted("{}.{}", table_.quoted_name, columns_.front())),
        is_staged_(formatted("EXISTS (SELECT 1 FROM {} AS s WHERE s.v0 = {})", staged.table, id_)),
        joined_(formatted("JOIN {} AS s ON s.v0 = {}", staged.table, id_)),
        // In Snowflake each recorded row would have to be spelled out in the one request that commits.
        records_each_(writing.needs_records() && syntax_ != Syntax::snowflake &&
                      staged.ids <= Writing::most_single_changes) {}

  Counts run() {
    Counts counts{.read = staged_.read};
    const auto operation = staged_.operation;
    if (operation == Operation::merge) counts.deleted = remove_others();
    if (operation == Operation::insert_ignore && records_each_) unstage_existing();

    // The feed hears an update as a removal and an insert, so no row has to be held until its other side comes.
    record_old(joined_);
    if (operation == Operation::remove) {
      counts.deleted = remove();
    } else {
      if (operation != Operation::insert_ignore) counts.updated = update();
      if (operation != Operation::patch && counts.updated < staged_.ids) counts.created = insert();
      record_new();
    }
    if (!records_each_ && counts.created + counts.updated + counts.deleted > 0) writing_.record_reload(staged_.slot);
    return counts;
  }

 private:
  void record_old(const std::string& rest) {
    if (!records_each_) return;
    std::int64_t rows = 0;
    writing_.read(staged_.slot, formatted("{} LIMIT {}", rest, Writing::most_single_changes + 1), [&](Row row) {
      writing_.record(staged_.slot, row, {});
      ++rows;
    });
    records_each_ = rows <= Writing::most_single_changes;
  }

  void record_new() {
    if (records_each_) writing_.read(staged_.slot, joined_, [&](Row row) { writing_.record(staged_.slot, {}, row); });
  }

  // As SqlSession::load would store it.
  std::string time_literal() const {
    auto text = replace_all(replace_all(format_timestamp(writing_.time()), "T", " "), ".000000", "");
    if (!table_.columns.back().type.zoned) text.pop_back();
    return database_.literal(text);
  }

  std::int64_t remove_others() {
    record_old("WHERE NOT " + is_staged_);
    return database_.execute(formatted("DELETE FROM {} WHERE NOT {}", table_.quoted_name, is_staged_));
  }

  void unstage_existing() {
    database_.execute(formatted("DELETE FROM {0} WHERE EXISTS (SELECT 1 FROM {1} WHERE {2} = {0}.v0)", staged_.table,
                                table_.quoted_name, id_));
  }

  std::int64_t remove() {
    return database_.execute(
        syntax_ == Syntax::mysql
            ? formatted("DELETE {0} FROM {0} {1}", table_.quoted_name, joined_)
            : formatted("DELETE FROM {} WHERE {} IN (SELECT v0 FROM {})", table_.quoted_name, id_, staged_.table));
  }

  std::int64_t update() {
    Assignments assignments{{columns_[version_], formatted("t.{} + 1", columns_[version_])},
                            {columns_.back(), time_literal()}};
    for (std::size_t field = 1; field < version_; ++field) {
      const auto value = "s." + StagedRows::value_of(field);
      if (staged_.operation != Operation::patch) {
        assignments.emplace_back(columns_[field], value);
      } else if (std::ranges::contains(staged_.given, field)) {
        assignments.emplace_back(columns_[field], formatted("CASE WHEN s.{} = 1 THEN {} ELSE t.{} END",
                                                            StagedRows::flag_of(field), value, columns_[field]));
      }
    }
    return database_.execute(update_from(database_, table_.quoted_name, staged_.table,
                                         formatted("t.{} = s.v0", columns_.front()), assignments));
  }

  std::int64_t insert() {
    std::vector<std::string> values;
    for (std::size_t field = 0; field < version_; ++field) values.push_back("s." + StagedRows::value_of(field));
    // In the order of its key, a SQLite table is written a page at a time.
    const auto statement = formatted(
        "INSERT INTO {0} ({1}) SELECT {2}, 1, {3}, {3} FROM {4} AS s WHERE NOT EXISTS "
        "(SELECT 1 FROM {0} AS t WHERE t.{5} = s.v0){6}",
        table_.quoted_name, join(columns_, ", "), join(values, ", "), time_literal(), staged_.table, columns_.front(),
        syntax_ == Syntax::sqlite ? " ORDER BY s.v0" : "");
    try {
      return database_.execute(statement);
    } catch (const SqlError& error) {
      // Direct SQL may have inserted the id since the update, and another attempt would then update it.
      if (error.cause() == SqlError::Cause::duplicate_key) throw Error(Code::unavailable, error.what());
      throw;
    }
  }

  Writing& writing_;
  SqlSession& database_;
  Syntax syntax_;
  const StagedRows& staged_;
  const ObjectTable& table_;
  const std::vector<std::string>& columns_;
  std::size_t version_;  // Its position, which is just past the properties.
  std::string id_;
  std::string is_staged_;
  std::string joined_;
  bool records_each_;
};

}  // namespace

Counts change_table(Writing& writing, const StagedRows& staged) { return TableChange(writing, staged).run(); }

}  // namespace tablecast::dataset::bulk
