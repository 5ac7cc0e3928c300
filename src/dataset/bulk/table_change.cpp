#include "dataset/bulk/table_change.h"

#include <algorithm>

#include "base/text.h"

namespace tablecast::dataset::bulk {
namespace {

using namespace connect::sql;

class TableChange {
 public:
  TableChange(Writing& writing, const StagedRows& staged)
      : writing_(writing),
        database_(writing.sql()),
        dialect_(database_.dialect()),
        staged_(staged),
        table_(writing.table(staged.slot)),
        columns_(table_.quoted_columns),
        version_(columns_.size() - 3),
        id_(formatted("{}.{}", table_.quoted_name, columns_.front())),
        joined_(formatted("JOIN {} AS s ON s.v0 = {}", staged.table.name(), id_)),
        // Where writes are deferred, each recorded row would have to be spelled out in the one request that commits.
        records_each_(writing.needs_records() && !dialect_.defers_writes &&
                      staged.ids <= Writing::most_single_changes) {}

  Counts run() {
    Counts counts{.read = staged_.read};
    const auto operation = staged_.operation;
    if (operation == Operation::merge) counts.deleted = remove_others();
    if (operation == Operation::insert_ignore && records_each_) unstage_existing();

    // An update is recorded as a removal and an insert, so no row has to be held until its other side comes.
    record_old(joined_);
    if (operation == Operation::remove) {
      counts.deleted = remove(staged_.table.lists_key());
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
    record_old(formatted("WHERE NOT EXISTS (SELECT 1 FROM {} AS s WHERE s.v0 = {})", staged_.table.name(), id_));
    return remove("NOT " + staged_.table.has_key());
  }

  // Here it is the staged rows that are written, and so are `t`.
  void unstage_existing() {
    database_.execute(dialect_.remove(
        staged_.table.name(),
        formatted("EXISTS (SELECT 1 FROM {} AS s WHERE s.{} = t.v0)", table_.quoted_name, columns_.front())));
  }

  std::int64_t remove(const std::string& condition) {
    return database_.execute(dialect_.remove(table_.quoted_name, condition));
  }

  std::int64_t update() {
    Assignments assignments{{table_.fields[version_].name, formatted("t.{} + 1", columns_[version_])},
                            {table_.fields.back().name, time_literal()}};
    for (std::size_t field = 1; field < version_; ++field) {
      const auto value = "s." + StagedRows::value_of(field);
      if (staged_.operation != Operation::patch) {
        assignments.emplace_back(table_.fields[field].name, value);
      } else if (std::ranges::contains(staged_.given, field)) {
        assignments.emplace_back(
            table_.fields[field].name,
            formatted("CASE WHEN s.{} = 1 THEN {} ELSE t.{} END", StagedRows::flag_of(field), value, columns_[field]));
      }
    }
    return database_.execute(staged_.table.update(table_.quoted_name, assignments, "", TableRules::kept));
  }

  std::int64_t insert() {
    std::vector<std::string> values;
    for (std::size_t field = 0; field < version_; ++field) values.push_back("s." + StagedRows::value_of(field));
    auto rows =
        staged_.table.new_rows(table_.quoted_name, formatted("{0}, 1, {1}, {1}", join(values, ", "), time_literal()));
    if (dialect_.prefers_key_order) rows += " ORDER BY s.v0";
    Names names;
    for (const auto& field : table_.fields) names.push_back(field.name);
    try {
      return database_.execute(dialect_.insert(table_.quoted_name, names, rows, TableRules::kept));
    } catch (const SqlError& error) {
      // Direct SQL may have inserted the id since the update, and another attempt would then update it.
      if (error.cause() == SqlError::Cause::duplicate_key) throw Error(Code::unavailable, error.what());
      throw;
    }
  }

  Writing& writing_;
  SqlSession& database_;
  const Dialect& dialect_;
  const StagedRows& staged_;
  const ObjectTable& table_;
  const std::vector<std::string>& columns_;
  std::size_t version_;  // Its position, which is just past the properties.
  std::string id_;
  std::string joined_;
  bool records_each_;
};

}  // namespace

Counts change_table(Writing& writing, const StagedRows& staged) { return TableChange(writing, staged).run(); }

}  // namespace tablecast::dataset::bulk
