// Turns Kafka's JSON messages into rows, by the schema that the user declared for them.
#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "formats/json/json_records.h"
#include "model/schema.h"
#include "value/column_builder.h"

namespace tablecast::connect {

struct MessageSchema {
  Schema columns;
  std::vector<std::string> required;
};

// From {"columns": {name: type}} or {"json_schema": ...}. Of a JSON Schema it refuses what it would not enforce.
MessageSchema parse_message_schema(const JsonObject& json);

// Reads JSON messages as rows. A field that a message lacks is null, and one that the schema lacks is left out.
class MessageRows {
 public:
  // `schema` must outlive it.
  explicit MessageRows(const MessageSchema& schema) : schema_(schema) {}

  // A row that fits the columns exactly, valid until the next call. Throws `invalid`, naming the field.
  Row read(std::string_view message);

 private:
  Row fields_of(const formats::JsonNode& object, const Schema& columns);
  Value value_of(const formats::JsonNode& node, const ColumnType& type);
  Value number_of(std::string_view literal, const ColumnType& type);
  void check_fit(Row row);

  const MessageSchema& schema_;
  formats::JsonParser parser_;
  std::string text_;
  Arena arena_;
  std::vector<ColumnBuilder> trials_;
  std::size_t trial_bytes_ = 0;
};

}  // namespace tablecast::connect
