#include "dataset/bulk/staged_rows.h"

#include <algorithm>

#include "base/text.h"
#include "dataset/bulk/file_objects.h"
#include "formats/text_encoding.h"

namespace tablecast::dataset::bulk {
namespace {

using namespace db;

NextObject objects_of(const Action& action, const connect::Session& session, const formats::InputFile& file,
                      GivenObject& object) {
  if (action.format == formats::FileFormat::parquet) return parquet_objects(session, file, object);
  const auto text = at_place(file.name, [&] { return formats::as_utf8(session, file, action.encoding); });
  return action.format == formats::FileFormat::csv ? csv_objects(session, text, object) : json_objects(text, object);
}

// The first column, `v0`, is the id, which the table to be changed calls `id_name`. The last is `n`, the row's number.
StagingLayout keyed_by_id(std::string name, std::vector<SqlColumn> columns, std::string id_name) {
  return {.name = std::move(name),
          .columns = std::move(columns),
          .keys = {{0, std::move(id_name)}},
          .number = "n",
          .indexes_number = false};
}

class Staging {
 public:
  Staging(Link& link, const std::string& name, const StagingOrder& order)
      : database_(link.sql()),
        order_(order),
        object_(order.schema, order.action.operation),
        width_(object_.fields().size()),
        is_patch_(order.action.operation == Operation::patch),
        is_given_(width_),
        staged_{.table = StagingTable(database_, layout(name)),
                .slot = order.table.slot,
                .operation = order.action.operation} {}

  StagedRows run() {
    // A transaction on temporary tables locks nothing else.
    const bool needs_transaction = database_.dialect().loads_row_by_row;
    if (needs_transaction) database_.execute("BEGIN");
    for (const auto& file : order_.files) order_.folder.read(file, [&](const auto& input) { load(input); });
    if (needs_transaction) database_.execute("COMMIT");
    for (std::size_t field = 1; field < width_; ++field) {
      if (is_given_[field]) staged_.given.push_back(field);
    }
    staged_.table.index({"v0", "n"});
    staged_.ids = is_ascending_ ? staged_.read : count_ids();
    if (staged_.ids < staged_.read) fold_repeats();
    return staged_;
  }

 private:
  StagingLayout layout(const std::string& name) const {
    std::vector<SqlColumn> columns;
    for (std::size_t field = 0; field < width_; ++field) {
      columns.emplace_back(order_.table.columns[field]).name = StagedRows::value_of(field);
    }
    for (std::size_t field = 1; is_patch_ && field < width_; ++field) {
      columns.push_back(database_.new_column(StagedRows::flag_of(field), integer_type(16, true), 0));
    }
    return keyed_by_id(name, std::move(columns), order_.table.fields.front().name);
  }

  void load(const formats::InputFile& file) {
    if (std::filesystem::is_empty(file.path)) {
      if (staged_.operation != Operation::merge) return;
      fail(Code::invalid, "{} has no bytes, as after a failed export, so MERGE will not go by it", file.name);
    }
    const auto next = objects_of(order_.action, order_.folder.session(), file, object_);
    std::vector<Value> row(staged_.table.layout().columns.size() + 1);
    staged_.table.load([&]() -> Row {
      if (!next()) return {};
      for (std::size_t field = 0; field < width_; ++field) {
        row[field] = order_.table.stored(field, object_.values()[field]);
        if (object_.has(field)) is_given_[field] = 1;
        if (is_patch_ && field > 0) row[width_ + field - 1] = Integer{object_.has(field) ? 1 : 0};
      }
      row.back() = Integer{++staged_.read};
      if (is_ascending_) follow(row.front().as<Text>()->text);
      return row;
    });
  }

  // Ids that only rise cannot repeat, which spares a search. Shorter ones come first, as numbers do.
  void follow(std::string_view id) {
    is_ascending_ = id.size() == last_id_.size() ? id > last_id_ : id.size() > last_id_.size();
    last_id_ = id;
  }

  std::int64_t count_ids() {
    const auto query =
        formatted("SELECT COUNT(*) FROM (SELECT 1 AS one FROM {} GROUP BY v0) AS ids", staged_.table.name());
    return *parse_integer(database_.select(query).at(0).at(0));
  }

  void fold_repeats() {
    if (is_patch_) {
      for (const auto field : staged_.given) spread_last_value(field);
    }
    const auto picked = pick(staged_.operation == Operation::insert_ignore ? "MIN" : "MAX", "");
    database_.execute(database_.dialect().remove(staged_.table.name(), picked.lacks_number()));
    picked.drop();
  }

  // Gives each row the last value that any with its id has. Not every database can join a temporary table to itself.
  void spread_last_value(std::size_t field) {
    const auto value = StagedRows::value_of(field);
    const auto flag = StagedRows::flag_of(field);
    const auto& columns = staged_.table.layout().columns;
    const auto picked = pick("MAX", flag + " = 1");
    const StagingTable last(database_, keyed_by_id("tablecast_last", {columns[0], columns[field]}, "v0"));
    database_.execute(formatted("INSERT INTO {} SELECT s.v0, s.{}, s.n FROM {} AS s JOIN {} AS p ON p.n = s.n",
                                last.name(), value, staged_.table.name(), picked.name()));
    last.index({"v0"});
    database_.execute(last.update(staged_.table.name(), {{value, "s." + value}, {flag, "1"}}, "", TableRules::kept));
    last.drop();
    picked.drop();
  }

  // The number of one row for each id.
  StagingTable pick(std::string_view extreme, const std::string& condition) const {
    return staged_.table.pick("tablecast_picked", extreme, "v0", condition).numbers;
  }

  SqlSession& database_;
  const StagingOrder& order_;
  GivenObject object_;
  std::size_t width_;
  bool is_patch_;
  std::vector<char> is_given_;
  StagedRows staged_;
  std::string last_id_;
  bool is_ascending_ = true;
};

class TableChange {
 public:
  TableChange(WriteTransaction& transaction, const StagedRows& staged)
      : transaction_(transaction),
        database_(transaction.sql()),
        dialect_(database_.dialect()),
        staged_(staged),
        table_(transaction.table(staged.slot)),
        columns_(table_.quoted_columns),
        version_(columns_.size() - 3),
        id_(formatted("{}.{}", table_.quoted_name, columns_.front())),
        joined_(formatted("JOIN {} AS s ON s.v0 = {}", staged.table.name(), id_)),
        // Where writes are deferred, each recorded row would have to be spelled out in the one request that commits.
        records_each_(transaction.needs_records() && !dialect_.defers_writes &&
                      staged.ids <= WriteTransaction::most_single_changes) {}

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
    if (!records_each_ && counts.created + counts.updated + counts.deleted > 0)
      transaction_.record_reload(staged_.slot);
    return counts;
  }

 private:
  void record_old(const std::string& rest) {
    if (!records_each_) return;
    std::int64_t rows = 0;
    transaction_.read(staged_.slot, formatted("{} LIMIT {}", rest, WriteTransaction::most_single_changes + 1),
                      [&](Row row) {
                        transaction_.record(staged_.slot, row, {});
                        ++rows;
                      });
    records_each_ = rows <= WriteTransaction::most_single_changes;
  }

  void record_new() {
    if (records_each_)
      transaction_.read(staged_.slot, joined_, [&](Row row) { transaction_.record(staged_.slot, {}, row); });
  }

  // As SqlSession::load would store it.
  std::string time_literal() const {
    auto text = replace_all(replace_all(format_timestamp(transaction_.time()), "T", " "), ".000000", "");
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

  WriteTransaction& transaction_;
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

StagedRows stage_rows(Link& link, const std::string& name, const StagingOrder& order) {
  return Staging(link, name, order).run();
}

Counts change_table(WriteTransaction& transaction, const StagedRows& staged) {
  return TableChange(transaction, staged).run();
}

}  // namespace tablecast::dataset::bulk
