#include "connectors/cdc/column_choices.h"

#include <algorithm>
#include <ranges>

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/text.h"
#include "store/parquet/column_types.h"

namespace tablecast::connect::cdc {
namespace {

// The database's own text holds any value.
std::string cure(const ColumnChoices& choices, const Column& column) {
  if (choices.table.empty()) return "Change that value at the source";
  return formatted("To read it, {} schema_overrides={{{}: {{{}: {}}}}}",
                   choices.overrides.empty() ? "give the source" : "merge this into the source's option:",
                   to_text(Json(choices.table)), to_text(Json(column.name)),
                   column.type.kind == TypeKind::time ? R"(pl.Duration("us"))" : "pl.String");
}

bool fits(const Value& value, const ColumnType& type) {
  try {
    Arena arena;
    ColumnBuilder(type).append(value, arena);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::vector<ColumnChoices> ColumnChoices::parse(const JsonObject& options) {
  const auto tables = options.texts("tables");
  std::vector<ColumnChoices> all;
  for (const auto& table : tables) all.push_back({table});
  const auto for_each_table = [&](std::string_view option, const auto& read) {
    const auto by_table = options.optional_object(option);
    if (!by_table) return;
    for (const auto& name : by_table->names()) {
      const auto found = std::ranges::find(all, name, &ColumnChoices::table);
      if (found == all.end()) {
        fail(Code::invalid, "'{}' names the table '{}', which is not in 'tables'{}", option, name,
             suggestion(name, tables));
      }
      at_place(formatted("'{}'", option), [&] { read(*found, *by_table); });
    }
  };
  for_each_table("schema_overrides", [](ColumnChoices& choices, const JsonObject& by_table) {
    const auto types = by_table.object(choices.table);
    for (const auto& name : types.names()) {
      at_place(formatted("Column '{}' of '{}'", name, choices.table),
               [&] { store::arrow_type(choices.overrides[name] = column_type_from_json(types.object(name))); });
    }
  });
  for_each_table("exclude_columns", [](ColumnChoices& choices, const JsonObject& by_table) {
    choices.excluded = by_table.texts(choices.table);
    std::ranges::sort(choices.excluded);
    for (const auto& name : choices.excluded) {
      if (!choices.overrides.contains(name)) continue;
      fail(Code::invalid, "The column '{}' of '{}' is in 'schema_overrides' too", name, choices.table);
    }
  });
  return all;
}

std::optional<ColumnType> ColumnChoices::override_for(std::string_view column) const {
  const auto found = overrides.find(column);
  return found == overrides.end() ? std::nullopt : std::optional(found->second);
}

bool ColumnChoices::excludes(std::string_view column) const { return std::ranges::contains(excluded, column); }

bool ColumnChoices::leaves_out(const std::string& column, const std::vector<std::string>& logged,
                               const std::vector<std::string>& current) const {
  const auto is_missing = [&](const std::string& name) { return !std::ranges::contains(logged, name); };
  return excludes(column) || (std::ranges::any_of(excluded, is_missing) && !std::ranges::contains(current, column));
}

std::string ColumnChoices::stamp() const {
  std::string text;
  for (const auto& [name, type] : overrides) text += name + '\0' + to_string(type) + '\0';
  for (const auto& name : excluded) text += '\0' + name;
  return text.empty() ? "" : content_hash(text).substr(0, 8);
}

std::vector<std::string> ColumnChoices::problems(const std::vector<std::string>& columns,
                                                 const std::vector<std::string>& needed_keys) const {
  std::vector<std::string> found;
  const auto check_known = [&](std::string_view option, const std::string& name) {
    if (std::ranges::contains(columns, name)) return;
    found.push_back(formatted("'{}' names the column '{}', which '{}' does not have{}", option, name, table,
                              suggestion(name, columns)));
  };
  for (const auto& name : overrides | std::views::keys) check_known("schema_overrides", name);
  for (const auto& name : excluded) {
    check_known("exclude_columns", name);
    if (!std::ranges::contains(needed_keys, name)) continue;
    found.push_back(formatted("'exclude_columns' names '{}', but a mirror of '{}' needs its whole key", name, table));
  }
  if (!excluded.empty() && std::ranges::all_of(columns, [&](const auto& name) { return excludes(name); })) {
    found.push_back(formatted("'exclude_columns' names every column of '{}'", table));
  }
  return found;
}

void ColumnChoices::refuse_renamed(std::string_view column) const {
  fail(Code::invalid,
       "An excluded column of '{0}' has been renamed to '{1}'. Add '{1}' to 'exclude_columns'. Only if its values may "
       "be stored, run instead: tablecast fn trigger --full",
       table, column);
}

Error ColumnChoices::unfit_in_log(const Error& error, const Column& column) const {
  return {Code::diverged, formatted("{}. {}{}", error.what(), cure(*this, column),
                                    table.empty() ? "" : ". Or else change that value at the source")};
}

Error ColumnChoices::unfit_in_log(const Error& error, const Schema& schema, const Change& change) const {
  if (error.code() != Code::invalid) return error;
  for (const Row row : {change.after, change.before}) {
    for (const auto& [value, column] : std::views::zip(row, schema)) {
      if (!db::has_growing_decimal(column.type) && !fits(value, column.type)) return unfit_in_log(error, column);
    }
  }
  return {Code::diverged, formatted("{}. Change that value at the source", error.what())};
}

void SnapshotRows::start(const Schema& schema) {
  for (const auto& [name, type] : schema) schema_.push_back({name, override_for(name).value_or(type)});
  frame_.start(schema_);
}

void SnapshotRows::add(const std::function<Value(std::size_t, Arena&)>& cell) {
  std::size_t last = 0;
  try {
    frame_.add([&](std::size_t column, Arena& arena) { return cell(last = column, arena); });
  } catch (const Error& error) {
    // The frame also fails for the file, which names no column.
    if (error.code() != Code::invalid || !std::string_view(error.what()).contains(schema_[last].name)) throw;
    fail(Code::invalid, "{}. {}", error.what(), cure(choices_, schema_[last]));
  }
}

Scan SnapshotRows::finish() {
  if (choices_.table.empty()) return frame_.finish();
  auto rows = frame_.finish_unsettled();
  for (const auto& warning : frame_.warnings(choices_.overrides)) {
    session_.warn(formatted("Table '{}': {}", choices_.table, warning));
  }
  return rows;
}

}  // namespace tablecast::connect::cdc
