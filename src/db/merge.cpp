#include "db/merge.h"

#include <algorithm>

#include "base/text.h"

namespace tablecast::db {
namespace {

constexpr auto is_write = "s.tablecast_removes = 0";

StagingLayout layout_for(WriteDialect& dialect, const ColumnMap& map) {
  StagingLayout layout{.name = dialect.new_name(), .columns = map.columns};
  layout.columns.push_back(dialect.database().new_column("tablecast_removes", integer_type(64, true), 0));
  for (const auto position : map.keys) layout.keys.push_back({position, map.columns[position].name});
  return layout;
}

}  // namespace

Merge::Merge(WriteDialect& dialect, const TableName& table, const ColumnMap& map, TargetRows& rows, Holds holds)
    : dialect_(dialect),
      database_(dialect.database()),
      map_(map),
      table_(database_.quoted(table)),
      staged_(database_, layout_for(dialect, map)),
      holds_(holds),
      is_whole_(holds == Holds::contents) {
  Names spellings;
  Names loose;
  for (const auto position : map.keys) {
    const auto& key = map.columns[position];
    keys_.push_back(key.name);
    spellings.push_back(dialect.listed("s", {key.name}));
    if (dialect.compares_exactly(key)) continue;
    loose.push_back(key.name);
    spellings.back() = dialect.exact(spellings.back(), key);
  }
  stage(rows);
  if (keys_.empty()) return;
  keep_last(join(spellings, ", "), rows.number());
  if (loose.empty()) return;
  refuse_lookalikes(formatted("NOT {}", differs_in(loose)));
  // What is left of a key that changed its spelling is its new row.
  if (has_removals_) keep_last(dialect.listed("s", keys_), kept_);
}

// Each row, with whether it removes its key, and its number.
void Merge::stage(TargetRows& rows) {
  if (map_.columns.empty()) return;
  std::vector<Value> values;
  staged_.load([&]() -> Row {
    const Row row = rows.next();
    if (row.empty()) return {};
    if (rows.op() == RowOp::truncate) last_truncate_ = rows.number();
    has_removals_ |= rows.op() == RowOp::remove;
    values.assign(row.begin(), row.end());
    values.emplace_back(Integer{rows.op() == RowOp::remove ? 1 : 0});
    values.emplace_back(Integer{rows.number()});
    return values;
  });
  is_whole_ |= last_truncate_ > 0;
  staged_.index();
}

void Merge::keep_last(const std::string& grouping, std::int64_t staged) {
  const auto last = staged_.pick(dialect_.new_name(), "MAX", grouping, formatted("tablecast_row > {}", last_truncate_));
  kept_ = last.count;
  if (kept_ == staged) return;
  const auto is_superseded = last.numbers.lacks_number();
  if (holds_ == Holds::contents) {
    fail(Code::invalid, "Two rows have the key {}",
         shown_key(formatted("{} AS t WHERE {}", staged_.name(), is_superseded)));
  }
  database_.execute(database_.dialect().remove(staged_.name(), is_superseded));
}

// A key may change its spelling, by a removal and then a write. Any other two spellings may be two keys at the source.
void Merge::refuse_lookalikes(const std::string& same_spelling) const {
  const auto keys = dialect_.listed("s", keys_);
  const auto staged_row = [&](const std::string& number) {
    return formatted("{} AS t WHERE tablecast_row = {}", staged_.name(), number);
  };
  const auto refuse = [&](const std::string& one, const std::string& other) {
    fail(Code::invalid,
         "The keys {} and {} differ, but the table takes them for one. Give its key a collation that tells them apart. "
         "If the key has changed its spelling, delete the old one first",
         shown_key(one), shown_key(other));
  };
  const std::string first_write = "MIN(CASE WHEN tablecast_removes = 0 THEN tablecast_row END)";
  const auto in_frame =
      database_.select(formatted("SELECT {0}, MAX(tablecast_row) FROM {1} AS s GROUP BY {2} HAVING {0} < "
                                 "MAX(tablecast_row) LIMIT 1",
                                 first_write, staged_.name(), keys));
  if (!in_frame.empty()) refuse(staged_row(in_frame[0][0]), staged_row(in_frame[0][1]));
  if (is_whole_) return;
  const auto in_table =
      database_.select(formatted("SELECT MAX(s.tablecast_row) FROM {} AS s JOIN {} AS t ON {} GROUP BY {} "
                                 "HAVING MAX(CASE WHEN {} THEN 1 ELSE 0 END) = 0 LIMIT 1",
                                 staged_.name(), table_, staged_.match(), keys, same_spelling));
  if (in_table.empty()) return;
  refuse(formatted("{} AS s JOIN {} AS t ON {} WHERE s.tablecast_row = {}", staged_.name(), table_, staged_.match(),
                   in_table[0][0]),
         staged_row(in_table[0][0]));
}

std::string Merge::shown_key(const std::string& from) const {
  const auto rows = database_.select(formatted("SELECT {} FROM {} LIMIT 1", dialect_.listed("t", keys_), from));
  return formatted("'{}'", join(rows.at(0), "', '"));
}

const SqlColumn& Merge::column(const std::string& name) const {
  return *std::ranges::find(map_.columns, name, &SqlColumn::name);
}

bool Merge::has_column(const std::string& name) const {
  return std::ranges::contains(map_.columns, name, &SqlColumn::name);
}

Names Merge::changeable(const std::optional<Names>& columns) const {
  Names names;
  for (const auto& column : map_.columns) {
    if (keys_.empty() || (columns && !std::ranges::contains(*columns, column.name))) continue;
    if (!std::ranges::contains(keys_, column.name) || !dialect_.compares_exactly(column)) names.push_back(column.name);
  }
  return names;
}

Names Merge::insert_only() const {
  auto names = changeable(std::nullopt);
  std::erase_if(names, [&](const std::string& name) { return !column(name).insert_only; });
  return names;
}

std::string Merge::differs_in(const Names& columns) const {
  Names tests;
  for (const auto& name : columns) {
    tests.push_back(dialect_.differs(dialect_.listed("t", {name}), dialect_.listed("s", {name}), column(name)));
  }
  return tests.empty() ? "1 = 0" : formatted("({})", join(tests, " OR "));
}

// Each write adds a row, and each staged key that the table has takes one away.
std::int64_t Merge::growth() const {
  const auto rows = database_.select(formatted(
      "SELECT COUNT(CASE WHEN s.tablecast_removes = 0 THEN 1 END) - COUNT({}) FROM {} AS s LEFT JOIN {} AS t ON {}",
      dialect_.listed("t", {keys_.front()}), staged_.name(), table_, staged_.match()));
  return parse_integer(rows.at(0).at(0)).value();
}

std::string Merge::goes() const {
  return is_whole_ ? "NOT " + staged_.has_key(is_write) : staged_.lists_key("s.tablecast_removes = 1");
}

std::string Merge::is_staged() const { return is_whole_ ? "1 = 1" : staged_.has_key(); }

std::string Merge::changes_in(const Names& columns) const {
  return staged_.has_key(formatted("{} AND {}", is_write, differs_in(columns)));
}

std::string Merge::going_or_changing(const Names& columns) const {
  return formatted("FROM {} AS t {}JOIN {} AS s ON {} WHERE COALESCE(s.tablecast_removes, 1) = 1 OR {}", table_,
                   is_whole_ ? "LEFT " : "", staged_.name(), staged_.match(), differs_in(changeable(columns)));
}

std::string Merge::written(const Names& columns) const {
  return formatted("SELECT {} FROM {} AS s WHERE s.tablecast_removes = 0", dialect_.listed("s", columns),
                   staged_.name());
}

std::string Merge::written_rows() const {
  return is_whole_ ? table_ + " AS t"
                   : formatted("{} AS s JOIN {} AS t ON {}", staged_.name(), table_, staged_.match());
}

std::string Merge::remove(const std::string& copy) const {
  return removes() ? database_.dialect().remove(copy.empty() ? table_ : copy, goes()) : "";
}

std::string Merge::update(const std::string& copy) const {
  auto names = changeable(std::nullopt);
  std::erase_if(names, [&](const std::string& name) {
    return column(name).generated || (column(name).insert_only && copy.empty());
  });
  if (names.empty()) return "";
  Assignments assignments;
  for (const auto& name : names) assignments.emplace_back(name, dialect_.listed("s", {name}));
  std::string condition = is_write;
  if (is_whole_) condition += " AND " + differs_in(names);  // Most rows of a whole table are as they were.
  return staged_.update(copy.empty() ? table_ : copy, assignments, condition, TableRules::overridden);
}

std::string Merge::insert(const std::string& copy) const {
  Names names;
  for (const auto& column : map_.columns) {
    if (!column.generated) names.push_back(column.name);
  }
  if (names.empty()) return "";
  auto query = keys_.empty() ? written(names) : staged_.new_rows(table_, dialect_.listed("s", names), is_write);
  if (!keys_.empty() && !copy.empty()) {
    query += formatted(" AND NOT EXISTS (SELECT 1 FROM {} AS c WHERE {})", copy, staged_.match("c"));
  }
  return database_.dialect().insert(table_, names, query, TableRules::overridden);
}

std::string Merge::park(const std::string& name) const {
  const SqlColumn& parked = column(name);
  if (parked.generated || parked.insert_only || std::ranges::contains(keys_, name)) return "";
  std::string spare = parked.nullable ? "NULL" : "";
  if (!parked.nullable && parked.type.family == Family::text) spare = "CONCAT('~', s.tablecast_row)";
  if (!parked.nullable && parked.type.family == Family::integer) {
    spare =
        formatted("{} - s.tablecast_row", static_cast<std::int64_t>(std::min<Int128>(parked.type.highest, INT64_MAX)));
  }
  if (spare.empty()) return "";
  return staged_.update(table_, {{name, spare}}, formatted("{} AND {}", is_write, differs_in({name})),
                        TableRules::overridden);
}

void Merge::verify(bool has_triggers) const {
  for (const auto& column : map_.columns) {
    if (!column.generated && !has_triggers) continue;
    const auto sent = dialect_.listed("s", {column.name});
    const auto held = dialect_.listed("t", {column.name});
    // A log may leave a generated column's value out.
    const auto is_checked = column.generated ? sent + " IS NOT NULL" : "1 = 1";
    const auto found = database_.select(
        keys_.empty()
            ? formatted(
                  "SELECT 1 FROM (SELECT {} AS v, 1 AS n FROM {} AS s WHERE {} UNION ALL SELECT {}, -1 FROM {} AS "
                  "t) AS u GROUP BY v HAVING SUM(n) > 0 LIMIT 1",
                  dialect_.exact(sent, column), staged_.name(), is_checked, dialect_.exact(held, column), table_)
            : formatted("SELECT s.tablecast_row FROM {} AS s LEFT JOIN {} AS t ON {} WHERE s.tablecast_removes = 0 AND "
                        "{} AND {}{} LIMIT 1",
                        staged_.name(), table_, staged_.match(), is_checked, differs_in({column.name}),
                        // Among changes, a foreign key may rightly have taken the row away again.
                        is_whole_ ? "" : formatted(" AND {} IS NOT NULL", dialect_.listed("t", {keys_.front()}))));
    if (found.empty()) continue;
    fail(Code::invalid, "Column '{}'{}: {}. Leave the column out of the frame{}", column.name,
         keys_.empty() ? "" : ", row " + found[0][0],
         column.generated ? "it is generated, and the table computes another value than the frame has"
                          : "a trigger of the table changes the value",
         column.generated ? "" : ", or disable the trigger");
  }
}

}  // namespace tablecast::db
