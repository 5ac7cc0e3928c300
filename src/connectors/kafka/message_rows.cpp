#include "connectors/kafka/message_rows.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/limits.h"
#include "formats/number_text.h"
#include "value/number_text.h"
#include "value/value_text.h"

namespace tablecast::connect {

using Kind = JsonNode::Kind;
using sql::Value;

sql::Row MessageRows::read(std::string_view message) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (message.starts_with('\0')) fail(Code::invalid, "It is not JSON, and may be in a schema registry's format");
  text_ = message.substr(message.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
  parser_.clear();
  arena_.clear();
  const sql::Row row = fields_of(parser_.parse(text_, 0), schema_.columns);
  check_fit(row);
  return row;
}

sql::Row MessageRows::fields_of(const JsonNode& object, const Schema& columns) {
  const auto values = arena_.new_values(columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto& [name, type] = columns[i];
    const auto field = std::ranges::find(object.children, name, &JsonNode::key);
    if (field == object.children.end()) continue;
    try {
      if (std::ranges::contains(std::next(field), object.children.end(), name, &JsonNode::key))
        fail(Code::invalid, "it is given twice");
      values[i] = value_of(*field, type);
    } catch (const Error& error) {
      throw error.at(formatted("Field '{}'", name));
    }
  }
  return values;
}

Value MessageRows::value_of(const JsonNode& node, const ColumnType& type) {
  if (node.kind == Kind::null) return {};
  if (node.kind == Kind::string && type.kind == TypeKind::binary)
    return sql::Bytes{arena_.new_text() = from_base64(node.text)};
  if (node.kind == Kind::string) return sql::Text{node.text};
  if (type.kind == TypeKind::string) {
    auto& text = arena_.new_text();
    append_json_text(text, node);
    return sql::Text{text};
  }
  if (node.kind == Kind::literal) return number_of(node.text, type);
  if (node.kind == Kind::object && type.kind == TypeKind::structure) {
    return sql::Nested{fields_of(node, type.children).data(), type.children.size(), &type.children};
  }
  if (node.kind != Kind::array || type.kind != TypeKind::list)
    fail(Code::invalid, "it is not of type {}", to_string(type));
  const auto items = arena_.new_values(node.children.size());
  for (std::size_t i = 0; i < items.size(); ++i) items[i] = value_of(node.children[i], type.children[0].type);
  return sql::Nested{items.data(), items.size(), nullptr};
}

Value MessageRows::number_of(std::string_view literal, const ColumnType& type) {
  if (const auto flag = scan_boolean(literal); flag && type.kind == TypeKind::boolean) return *flag;
  if (const auto special = scan_non_finite(literal)) return *special;
  if (const auto number = scan_number(literal)) {
    if (type.kind == TypeKind::float32) {
      if (const auto single = to_float<float>(*number)) return *single;
    } else if (type.kind == TypeKind::float64) {
      if (const auto real = to_float<double>(*number)) return *real;
    } else if (const auto scaled = to_scaled(*number, type.scale, most_decimal_digits)) {
      auto& digits = arena_.new_text();
      sql::append_scaled(digits, *scaled, type.scale);
      return sql::Decimal{digits};
    }
  }
  fail(Code::invalid, "{} does not fit {}", literal.substr(0, 80), to_string(type));
}

// By building columns that are thrown away, so that what fits is said in one place.
void MessageRows::check_fit(sql::Row row) {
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
      fail(Code::invalid, "Field '{}': {} does not fit {}: {}", name, sql::shown(row[i]), to_string(type),
           error.what());
    }
  }
  trials_ = std::move(trials);
}

}  // namespace tablecast::connect
