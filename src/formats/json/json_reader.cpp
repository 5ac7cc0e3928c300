#include "formats/json/json_reader.h"

#include <algorithm>
#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <arrow/array/array_base.h>
#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_util.h>

#include "base/limits.h"
#include "base/parallel.h"
#include "connect/connector.h"
#include "formats/cell_array.h"
#include "formats/inference/value_profile.h"
#include "formats/json/json_records.h"
#include "formats/read_options.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"
#include "store/parquet/file_writer.h"

namespace tablecast::formats {
namespace {

// Type inference for JSON: the shape of all the values seen at one place in the records.
//
// Objects become structs and arrays lists. A string stays one unless an option says otherwise. Where values of
// different kinds meet, the type is text, which holds each as it was written.

class JsonShape {
 public:
  // `options` must outlive it.
  explicit JsonShape(const ReadOptions& options) : options_(&options) {}

  // Throws RowError.
  void add_record(const JsonNode& record) { add(record, 0); }
  // Fixes the types, after the last record. `earlier` is as for ValueProfile::type_following.
  Schema settle(const Schema& earlier);
  // Then says which values stayed text, and why. `column` is this shape's place in the records.
  void warn_of_text(const connect::Session& session, const std::string& column = "") const;
  // Then makes the columns of any of those records. Throws RowError. Safe from any thread.
  std::vector<std::shared_ptr<arrow::Array>> to_columns(std::span<const JsonNode> records) const;

 private:
  using Nodes = std::vector<const JsonNode*>;  // Null where a value is null or absent.

  void add(const JsonNode& node, int depth);
  JsonShape& field_for(const JsonNode& child, int depth);
  ColumnType inferred_type(const Schema& earlier);
  std::vector<std::shared_ptr<arrow::Array>> field_arrays(const Nodes& objects) const;
  std::shared_ptr<arrow::Array> array_of(const Nodes& nodes) const;
  std::shared_ptr<arrow::Array> scalars(const Nodes& nodes) const;

  const ReadOptions* options_;
  std::string name_;
  bool has_given_type_ = false;
  ValueProfile scalars_;
  bool has_objects_ = false;
  std::vector<JsonShape> fields_;
  std::map<std::string, std::size_t, std::less<>> field_indexes_;
  std::unique_ptr<JsonShape> item_;  // Set once there has been an array.
  Conversion conversion_;
};

using Kind = JsonNode::Kind;
using ArrayPointer = std::shared_ptr<arrow::Array>;

const JsonNode* unless_null(const JsonNode& node) { return node.kind == Kind::null ? nullptr : &node; }

void JsonShape::add(const JsonNode& node, int depth) {
  const bool is_nested = node.kind == Kind::object || node.kind == Kind::array;
  if (is_nested && (has_given_type_ || depth > limits::column_nesting)) {
    scalars_.add_text(node.text);
  } else if (node.kind == Kind::object) {
    has_objects_ = true;
    for (const JsonNode& child : node.children) field_for(child, depth).add(child, depth + 1);
  } else if (node.kind == Kind::array) {
    if (!item_) item_ = std::make_unique<JsonShape>(*options_);
    for (const JsonNode& child : node.children) item_->add(child, depth + 1);
  } else if (node.kind == Kind::string) {
    const auto text = Cell::of(node.text).unpadded();
    scalars_.add_typed_text(text, options_->try_parse_dates || has_given_type_, options_->decimal_comma.has_value());
  } else if (node.kind != Kind::null) {
    scalars_.add_stored(node.text);
  }
}

JsonShape& JsonShape::field_for(const JsonNode& child, int depth) {
  if (const auto known = field_indexes_.find(child.key); known != field_indexes_.end()) return fields_[known->second];
  if (fields_.size() == limits::columns) {
    throw RowError(child.offset,
                   formatted("The objects have over {} different keys. To keep a column as JSON text, make it "
                             "pl.String in schema_overrides",
                             limits::columns),
                   Code::too_large);
  }
  field_indexes_.emplace(child.key, fields_.size());
  JsonShape& field = fields_.emplace_back(*options_);
  field.name_ = child.key;
  field.has_given_type_ = depth == 0 && options_->schema_overrides.contains(field.name_);
  return field;
}

Schema JsonShape::settle(const Schema& earlier) {
  Schema schema;
  for (JsonShape& field : fields_) schema.push_back({field.name_, field.inferred_type(earlier)});
  return schema;
}

ColumnType JsonShape::inferred_type(const Schema& earlier) {
  ColumnType& type = conversion_.type;
  conversion_.day_order = scalars_.day_order();
  if (options_->decimal_comma) {
    conversion_.decimal_mark = scalars_.follow_mark(*options_->decimal_comma, has_given_type_);
    conversion_.has_groups = scalars_.has_groups();
    conversion_.has_stored_numbers = scalars_.has_stored_numbers();
  }
  if (has_given_type_) {
    type = options_->schema_overrides.at(name_);
  } else if (!has_objects_ && !item_) {
    type = scalars_.type_following(name_, earlier);
  } else if (scalars_.is_empty() && !has_objects_) {
    type = {.kind = TypeKind::list, .children = {{"item", item_->inferred_type({})}}};
  } else if (scalars_.is_empty() && !item_ && !fields_.empty()) {
    type = {.kind = TypeKind::structure, .children = settle({})};
  } else {
    type = {TypeKind::string};
  }
  return type;
}

void JsonShape::warn_of_text(const connect::Session& session, const std::string& column) const {
  if (has_given_type_) return;
  if (conversion_.type.kind != TypeKind::string || column.empty()) {
    for (const auto& field : fields_)
      field.warn_of_text(session, column.empty() ? field.name_ : column + "." + field.name_);
    if (item_) item_->warn_of_text(session, column + "[]");
  } else if (item_ || !fields_.empty()) {
    session.warn(
        formatted("Column '{}' stays JSON text: it mixes objects, arrays or plain values. Make it pl.String in "
                  "schema_overrides",
                  column));
  } else if (const auto why = scalars_.why_text(*options_, true)) {
    session.warn(formatted("Column '{}' stays text: {}", column, *why));
  }
}

std::vector<ArrayPointer> JsonShape::to_columns(std::span<const JsonNode> records) const {
  Nodes objects;
  for (const JsonNode& record : records) objects.push_back(&record);
  return field_arrays(objects);
}

std::vector<ArrayPointer> JsonShape::field_arrays(const Nodes& objects) const {
  if (objects.size() * fields_.size() > limits::json_cells_in_block) {
    fail(Code::too_large,
         "Its arrays hold too many objects with too many different keys. To keep a column as JSON text, make it "
         "pl.String in schema_overrides");
  }
  std::vector<Nodes> by_field(fields_.size(), Nodes(objects.size()));
  for (std::size_t row = 0; row < objects.size(); ++row) {
    if (objects[row] == nullptr) continue;
    for (const JsonNode& child : objects[row]->children) {
      const auto index = field_indexes_.find(child.key);
      if (index == field_indexes_.end()) throw RowError(child.offset, "The file changed", Code::unavailable);
      if (std::exchange(by_field[index->second][row], &child) != nullptr) {
        throw RowError(child.offset, formatted("An object has the key '{}' twice", child.key));
      }
    }
  }
  for (auto& nodes : by_field) {
    for (auto& node : nodes) node = node != nullptr ? unless_null(*node) : nullptr;
  }
  std::vector<ArrayPointer> arrays;
  arrays.reserve(fields_.size());
  for (std::size_t index = 0; index < fields_.size(); ++index)
    arrays.push_back(fields_[index].array_of(by_field[index]));
  return arrays;
}

ArrayPointer JsonShape::array_of(const Nodes& nodes) const {
  if (conversion_.type.children.empty()) return scalars(nodes);
  const auto validity = store::unwrap(arrow::AllocateEmptyBitmap(std::ssize(nodes)));
  for (std::int64_t row = 0; row < std::ssize(nodes); ++row) {
    arrow::bit_util::SetBitTo(validity->mutable_data(), row, nodes[row] != nullptr);
  }
  const auto data = arrow::ArrayData::Make(store::arrow_type(conversion_.type), std::ssize(nodes), {validity});
  if (conversion_.type.kind == TypeKind::structure) {
    for (const auto& field : field_arrays(nodes)) data->child_data.push_back(field->data());
    return arrow::MakeArray(data);
  }
  Nodes items;
  std::vector<std::int64_t> offsets{0};
  for (const JsonNode* node : nodes) {
    if (node != nullptr) std::ranges::transform(node->children, std::back_inserter(items), unless_null);
    offsets.push_back(std::ssize(items));
  }
  data->buffers.push_back(arrow::Buffer::FromVector(std::move(offsets)));
  data->child_data.push_back(item_->array_of(items)->data());
  return arrow::MakeArray(data);
}

ArrayPointer JsonShape::scalars(const Nodes& nodes) const {
  std::deque<std::string> nested_texts;
  std::vector<Cell> cells(nodes.size());
  for (std::size_t row = 0; row < nodes.size(); ++row) {
    if (nodes[row] == nullptr) continue;
    const bool is_nested = nodes[row]->kind == Kind::object || nodes[row]->kind == Kind::array;
    if (is_nested) append_json_text(nested_texts.emplace_back(), *nodes[row]);
    cells[row] = Cell::of(is_nested ? nested_texts.back() : nodes[row]->text);
    cells[row].quoted = nodes[row]->kind == Kind::string;
  }
  try {
    return to_array(cells, conversion_);
  } catch (const CellError& error) {
    throw RowError(nodes[error.index]->offset, formatted("Column '{}': {}", name_, error.what()));
  }
}

void for_each_block(const connect::Session& session, const InputFile& file,
                    const std::function<void(std::span<const JsonNode>)>& visit) {
  try {
    JsonRecords records(file.path);
    for (auto block = records.next(); !block.empty(); block = records.next()) {
      connect::throw_if_stopped(session.stop);
      visit(block);
    }
  } catch (const RowError& error) {
    throw error.at_line_of(file);
  } catch (const Error& error) {
    throw error.at(file.name);
  }
}

}  // namespace

std::vector<Scan> read_json(const connect::Session& session, std::span<const InputFile> files,
                            const ReadOptions& options, const Schema& earlier) {
  JsonShape shape(options);
  for (const auto& file : files) {
    for_each_block(session, file, [&](std::span<const JsonNode> records) {
      for (const JsonNode& record : records) shape.add_record(record);
    });
  }
  const Schema schema = shape.settle(earlier);
  if (schema.empty()) return {files.size(), Scan{.schema = earlier}};
  at_place(files.front().name, [&] {
    std::vector<std::string> names;
    for (const auto& column : schema) names.push_back(column.name);
    options.check_named_columns(names);
    check_column_names(schema);
  });

  shape.warn_of_text(session);

  const auto arrow_schema = store::arrow_schema(schema);
  std::vector<Scan> frames(files.size());
  in_parallel(files.size(), [&](std::size_t index) {
    store::FileWriter writer(session.scratch.new_file(".parquet"), schema);
    for_each_block(session, files[index], [&](std::span<const JsonNode> records) {
      writer.write(*arrow::RecordBatch::Make(arrow_schema, std::ssize(records), shape.to_columns(records)));
    });
    frames[index] = Scan::of_files(schema, {writer.finish()});
  });
  return frames;
}

}  // namespace tablecast::formats
