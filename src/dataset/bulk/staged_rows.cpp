#include "dataset/bulk/staged_rows.h"

#include "base/text.h"
#include "dataset/bulk/file_objects.h"
#include "formats/text_encoding.h"

namespace tablecast::dataset::bulk {
namespace {

using namespace connect::sql;

NextObject objects_of(const Action& action, const connect::Session& session, const connect::InputFile& file,
                      GivenObject& object) {
  if (action.format == connect::FileFormat::parquet) return parquet_objects(session, file, object);
  const auto text = at_place(file.name, [&] { return connect::as_utf8(session, file, action.encoding); });
  return action.format == connect::FileFormat::csv ? csv_objects(session, text, object) : json_objects(text, object);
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

  void load(const connect::InputFile& file) {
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

}  // namespace

StagedRows stage_rows(Link& link, const std::string& name, const StagingOrder& order) {
  return Staging(link, name, order).run();
}

}  // namespace tablecast::dataset::bulk
