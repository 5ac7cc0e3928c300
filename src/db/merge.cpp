#include "db/merge.h"

#include <algorithm>

#include "base/text.h"

namespace tablecast::connect::sql {

Merge::Merge(WriteDialect& dialect, const TableName& table, const ColumnMap& map, TargetRows& rows, Holds holds)
    : dialect_(dialect),
      database_(dialect.database()),
      map_(map),
      table_(database_.quoted(table)),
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

// Each row, with its number and whether it removes its key.
void Merge::stage(TargetRows& rows) {
  auto columns = map_.columns;
  std::vector<SqlColumn> keys;
  for (const auto& key : keys_) keys.push_back(column(key));
  staged_ = dialect_.create_staging(columns, keys);
  if (columns.empty()) return;
  for (const auto* name : {"tablecast_row", "tablecast_removes"}) {
    columns.push_back(database_.new_column(name, integer_type(64, true), 0));
  }
  std::vector<Value> values;
  database_.load({.name = staged_}, columns, [&]() -> Row {
    const Row row = rows.next();
    if (row.empty()) return {};
    if (rows.op() == RowOp::truncate) last_truncate_ = rows.number();
    has_removals_ |= rows.op() == RowOp::remove;
    values.assign(row.begin(), row.end());
    values.emplace_back(Integer{rows.number()});
    values.emplace_back(Integer{rows.op() == RowOp::remove ? 1 : 0});
    return values;
  });
  is_whole_ |= last_truncate_ > 0;
  dialect_.analyze(staged_);
}

// Only keys and numbers are grouped: MySQL runs out of sort memory on whole rows that hold large values.
void Merge::keep_last(const std::string& grouping, std::int64_t staged) {
  const auto last = dialect_.create_staging({}, {});
  kept_ = database_.execute(formatted(
      "INSERT INTO {} (tablecast_row) SELECT MAX(tablecast_row) FROM {} AS s WHERE tablecast_row > {} GROUP BY {}",
      last, staged_, last_truncate_, grouping));
  if (kept_ == staged) return;
  const auto is_superseded =
      formatted("NOT EXISTS (SELECT 1 FROM {} AS l WHERE l.tablecast_row = t.tablecast_row)", last);
  if (holds_ == Holds::contents) {
    fail(Code::invalid, "Two rows have the key {}", shown_key(formatted("{} AS t WHERE {}", staged_, is_superseded)));
  }
  database_.execute(dialect_.remove(staged_, is_superseded));
}

// A key may change its spelling, by a removal and then a write. Any other two spellings may be two keys at the source.
void Merge::refuse_lookalikes(const std::string& same_spelling) const {
  const auto keys = dialect_.listed("s", keys_);
  const auto staged_row = [&](const std::string& number) {
    return formatted("{} AS t WHERE tablecast_row = {}", staged_, number);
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
                                 first_write, staged_, keys));
  if (!in_frame.empty()) refuse(staged_row(in_frame[0][0]), staged_row(in_frame[0][1]));
  if (is_whole_) return;
  const auto in_table =
      database_.select(formatted("SELECT MAX(s.tablecast_row) FROM {} AS s JOIN {} AS t ON {} GROUP BY {} "
                                 "HAVING MAX(CASE WHEN {} THEN 1 ELSE 0 END) = 0 LIMIT 1",
                                 staged_, table_, match(), keys, same_spelling));
  if (in_table.empty()) return;
  refuse(formatted("{} AS s JOIN {} AS t ON {} WHERE s.tablecast_row = {}", staged_, table_, match(), in_table[0][0]),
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

// The staged column comes first, as SQLite takes the collation from the left.
std::string Merge::match(std::string_view alias) const {
  Names matches;
  for (const auto& key : keys_) matches.push_back(formatted("s.{0} = {1}.{0}", database_.quoted(key), alias));
  return matches.empty() ? "1 = 0" : join(matches, " AND ");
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
      dialect_.listed("t", {keys_.front()}), staged_, table_, match()));
  return parse_integer(rows.at(0).at(0)).value();
}

std::string Merge::goes() const {
  if (is_whole_) {
    return formatted("NOT EXISTS (SELECT 1 FROM {} AS s WHERE {} AND s.tablecast_removes = 0)", staged_, match());
  }
  return formatted("({}) IN (SELECT {} FROM {} AS s WHERE s.tablecast_removes = 1)", dialect_.listed("t", keys_),
                   dialect_.listed("s", keys_), staged_);
}

std::string Merge::is_staged() const {
  return is_whole_ ? "1 = 1" : formatted("EXISTS (SELECT 1 FROM {} AS s WHERE {})", staged_, match());
}

std::string Merge::changes_in(const Names& columns) const {
  return formatted("EXISTS (SELECT 1 FROM {} AS s WHERE {} AND s.tablecast_removes = 0 AND {})", staged_, match(),
                   differs_in(columns));
}

std::string Merge::going_or_changing(const Names& columns) const {
  return formatted("FROM {} AS t {}JOIN {} AS s ON {} WHERE COALESCE(s.tablecast_removes, 1) = 1 OR {}", table_,
                   is_whole_ ? "LEFT " : "", staged_, match(), differs_in(changeable(columns)));
}

std::string Merge::written(const Names& columns) const {
  return formatted("SELECT {} FROM {} AS s WHERE s.tablecast_removes = 0", dialect_.listed("s", columns), staged_);
}

std::string Merge::written_rows() const {
  return is_whole_ ? table_ + " AS t" : formatted("{} AS s JOIN {} AS t ON {}", staged_, table_, match());
}

std::string Merge::remove(const std::string& copy) const {
  return removes() ? dialect_.remove(copy.empty() ? table_ : copy, goes()) : "";
}

std::string Merge::update(const std::string& copy) const {
  auto names = changeable(std::nullopt);
  std::erase_if(names, [&](const std::string& name) {
    return column(name).generated || (column(name).insert_only && copy.empty());
  });
  if (names.empty()) return "";
  Assignments assignments;
  for (const auto& name : names) assignments.emplace_back(name, dialect_.listed("s", {name}));
  auto condition = match() + " AND s.tablecast_removes = 0";
  if (is_whole_) condition += " AND " + differs_in(names);  // Most rows of a whole table are as they were.
  return dialect_.update(copy.empty() ? table_ : copy, staged_, assignments, condition);
}

std::string Merge::insert(const std::string& copy) const {
  Names names;
  for (const auto& column : map_.columns) {
    if (!column.generated) names.push_back(column.name);
  }
  if (names.empty()) return "";
  if (keys_.empty()) return dialect_.insert(table_, names, written(names));
  auto query = formatted("SELECT {} FROM {} AS s LEFT JOIN {} AS t ON {} WHERE {} IS NULL AND s.tablecast_removes = 0",
                         dialect_.listed("s", names), staged_, table_, match(), dialect_.listed("t", {keys_.front()}));
  if (!copy.empty()) query += formatted(" AND NOT EXISTS (SELECT 1 FROM {} AS c WHERE {})", copy, match("c"));
  return dialect_.insert(table_, names, query);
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
  return dialect_.update(table_, staged_, {{name, spare}},
                         formatted("{} AND s.tablecast_removes = 0 AND {}", match(), differs_in({name})));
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
                  dialect_.exact(sent, column), staged_, is_checked, dialect_.exact(held, column), table_)
            : formatted("SELECT s.tablecast_row FROM {} AS s LEFT JOIN {} AS t ON {} WHERE s.tablecast_removes = 0 AND "
                        "{} AND {}{} LIMIT 1",
                        staged_, table_, match(), is_checked, differs_in({column.name}),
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

}  // namespace tablecast::connect::sql
