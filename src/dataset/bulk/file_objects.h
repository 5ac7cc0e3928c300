// Reads the rows of CSV, JSON and Parquet files as a dataset's objects. Values are read as their fields' types: nothing
// is inferred from the file.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "connect/connector.h"
#include "dataset/bulk/record.h"
#include "dataset/schema/object_schema.h"
#include "formats/input_file.h"
#include "value/value.h"

namespace tablecast::dataset::bulk {

// One row of a file, as it is put together and checked. Its errors name the field.
class GivenObject {
 public:
  GivenObject(const ObjectSchema& schema, Operation operation);

  // Those that the operation takes: the id, then for all but DELETE the properties.
  const std::vector<Property>& fields() const { return fields_; }
  // Nothing for a name to pass over, such as `version`. Throws for one that the schema lacks.
  std::optional<std::size_t> position_of(std::string_view name) const;

  void clear();
  // What `value` points to must last until the next clear(), as what is in the arena does.
  void set(std::size_t field, const Value& value);
  // A number as a file spells it, for a field that holds numbers.
  void set_number(std::size_t field, std::string_view text);
  [[noreturn]] void refuse(std::size_t field, std::string_view text, std::string_view cause) const;
  // Throws if a field is missing, or if the object is too large.
  void check() const;

  Arena& arena() { return arena_; }
  Row values() const { return values_; }
  bool has(std::size_t field) const { return is_given_[field] != 0; }

 private:
  const ObjectSchema& schema_;
  Operation operation_;
  std::vector<Property> fields_;
  std::vector<Value> values_;
  std::vector<char> is_given_;
  Arena arena_;
};

// Each call fills the object with the next row, checked, or returns false at the end. Errors name the file and the line
// or row. It must not outlive the session or the object.
using NextObject = std::function<bool()>;

// These two take UTF-8.
NextObject csv_objects(const connect::Session& session, const formats::InputFile& file, GivenObject& object);
NextObject json_objects(const formats::InputFile& file, GivenObject& object);

NextObject parquet_objects(const connect::Session& session, const formats::InputFile& file, GivenObject& object);

}  // namespace tablecast::dataset::bulk
