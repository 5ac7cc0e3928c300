// Type inference for JSON: the shape of all the values seen at one place in the records.
//
// Objects become structs and arrays lists. A string stays one unless an option says otherwise. Where values of
// different kinds meet, the type is text, which holds each as it was written.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "connect/connector.h"
#include "formats/cell_array.h"
#include "formats/inference/value_profile.h"
#include "formats/json/json_records.h"
#include "formats/read_options.h"

namespace tablecast::connect {

class JsonShape {
 public:
  // `options` must outlive it.
  explicit JsonShape(const ReadOptions& options) : options_(&options) {}

  // Throws RowError.
  void add_record(const JsonNode& record) { add(record, 0); }
  // Fixes the types, after the last record. `earlier` is as for ValueProfile::type_following.
  Schema settle(const Schema& earlier);
  // Then says which values stayed text, and why. `column` is this shape's place in the records.
  void warn_of_text(const Session& session, const std::string& column = "") const;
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

}  // namespace tablecast::connect
