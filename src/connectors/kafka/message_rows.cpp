#include "connectors/kafka/message_rows.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/error.h"
#include "base/limits.h"
#include "formats/number_text.h"
#include "value/number_text.h"
#include "value/value_text.h"

namespace tablecast::connect {
namespace {

ColumnType type_of(const JsonObject& schema, bool is_top);

Schema properties_of(const JsonObject& schema) {
  Schema columns;
  const auto properties = schema.object("properties");
  for (const auto& name : properties.names()) {
    columns.push_back(
        {name, at_place(formatted("Property '{}'", name), [&] { return type_of(properties.object(name), false); })});
  }
  if (columns.empty()) fail(Code::invalid, "An object needs at least one property");
  check_column_names(columns);
  return columns;
}

std::string type_name(const JsonObject& schema) {
  auto names = schema.value("type").is_array() ? schema.texts("type") : std::vector{schema.text("type")};
  std::erase(names, "null");
  if (names.size() != 1) fail(Code::invalid, "'type' must be one type, besides null");
  return names.front();
}

ColumnType string_type(const std::optional<std::string>& format) {
  if (format == "date") return {TypeKind::date};
  if (format == "date-time") return {.kind = TypeKind::timestamp, .zone = "UTC"};
  return {TypeKind::string};
}

ColumnType type_of(const JsonObject& schema, bool is_top) {
  schema.allow_only({"type", "properties", "items", "format", "required", "title", "description", "examples", "$schema",
                     "$id", "$comment"});
  if (schema.has("required") && !is_top)
    fail(Code::invalid, "'required' is supported only for the message's own fields");
  const auto name = type_name(schema);
  if (name == "object") return {.kind = TypeKind::structure, .children = properties_of(schema)};
  if (is_top) fail(Code::invalid, "A message must be of type object");
  if (name == "array") return {.kind = TypeKind::list, .children = {{"item", type_of(schema.object("items"), false)}}};
  if (name == "string") return string_type(schema.optional_text("format"));
  if (name == "integer") return {TypeKind::int64};
  if (name == "number") return {TypeKind::float64};
  if (name == "boolean") return {TypeKind::boolean};
  fail(Code::invalid, "'{}' is not a type", name);
}

}  // namespace

MessageSchema parse_message_schema(const JsonObject& json) {
  MessageSchema schema;
  if (const auto described = json.optional_object("json_schema")) {
    schema = {type_of(*described, true).children, described->texts("required")};
  } else {
    const auto columns = json.object("columns");
    for (const auto& name : columns.names())
      schema.columns.push_back({name, column_type_from_json(columns.object(name))});
  }
  if (schema.columns.empty()) fail(Code::invalid, "It must have at least one column");
  check_column_names(schema.columns);
  for (const auto& name : schema.required) {
    if (!std::ranges::contains(schema.columns, name, &Column::name))
      fail(Code::invalid, "'{}' is required, but is no property", name);
  }
  return schema;
}

using Kind = formats::JsonNode::Kind;

Row MessageRows::read(std::string_view message) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (message.starts_with('\0')) fail(Code::invalid, "It is not JSON, and may be in a schema registry's format");
  text_ = message.substr(message.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
  parser_.clear();
  arena_.clear();
  const Row row = fields_of(parser_.parse(text_, 0), schema_.columns);
  check_fit(row);
  return row;
}

Row MessageRows::fields_of(const formats::JsonNode& object, const Schema& columns) {
  const auto values = arena_.new_values(columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto& [name, type] = columns[i];
    const auto field = std::ranges::find(object.children, name, &formats::JsonNode::key);
    if (field == object.children.end()) continue;
    try {
      if (std::ranges::contains(std::next(field), object.children.end(), name, &formats::JsonNode::key))
        fail(Code::invalid, "it is given twice");
      values[i] = value_of(*field, type);
    } catch (const Error& error) {
      throw error.at(formatted("Field '{}'", name));
    }
  }
  return values;
}

Value MessageRows::value_of(const formats::JsonNode& node, const ColumnType& type) {
  if (node.kind == Kind::null) return {};
  if (node.kind == Kind::string && type.kind == TypeKind::binary)
    return Bytes{arena_.new_text() = from_base64(node.text)};
  if (node.kind == Kind::string) return Text{node.text};
  if (type.kind == TypeKind::string) {
    auto& text = arena_.new_text();
    append_json_text(text, node);
    return Text{text};
  }
  if (node.kind == Kind::literal) return number_of(node.text, type);
  if (node.kind == Kind::object && type.kind == TypeKind::structure) {
    return Nested{fields_of(node, type.children).data(), type.children.size(), &type.children};
  }
  if (node.kind != Kind::array || type.kind != TypeKind::list)
    fail(Code::invalid, "it is not of type {}", to_string(type));
  const auto items = arena_.new_values(node.children.size());
  for (std::size_t i = 0; i < items.size(); ++i) items[i] = value_of(node.children[i], type.children[0].type);
  return Nested{items.data(), items.size(), nullptr};
}

Value MessageRows::number_of(std::string_view literal, const ColumnType& type) {
  if (const auto flag = formats::scan_boolean(literal); flag && type.kind == TypeKind::boolean) return *flag;
  if (const auto special = formats::scan_non_finite(literal)) return *special;
  if (const auto number = scan_number(literal)) {
    if (type.kind == TypeKind::float32) {
      if (const auto single = to_float<float>(*number)) return *single;
    } else if (type.kind == TypeKind::float64) {
      if (const auto real = to_float<double>(*number)) return *real;
    } else if (const auto scaled = to_scaled(*number, type.scale, most_decimal_digits)) {
      auto& digits = arena_.new_text();
      append_scaled(digits, *scaled, type.scale);
      return Decimal{digits};
    }
  }
  fail(Code::invalid, "{} does not fit {}", literal.substr(0, 80), to_string(type));
}

// By building columns that are thrown away, so that what fits is said in one place.
void MessageRows::check_fit(Row row) {
  auto trials = std::move(trials_);
  trials_.clear();
  if (trials.empty() || trial_bytes_ > limits::mebibyte) {
    trials.clear();
    trial_bytes_ = 0;
    for (const auto& column : schema_.columns) trials.emplace_back(column.type);
  }
  for (std::size_t i = 0; i < row.size(); ++i) {
    const auto& [name, type] = schema_.columns[i];
    if (row[i].is_null() && std::ranges::contains(schema_.required, name))
      fail(Code::invalid, "Field '{}' is required", name);
    try {
      trial_bytes_ += trials[i].append(row[i], arena_);
    } catch (const Error& error) {
      fail(Code::invalid, "Field '{}': {} does not fit {}: {}", name, shown(row[i]), to_string(type), error.what());
    }
  }
  trials_ = std::move(trials);
}

}  // namespace tablecast::connect
