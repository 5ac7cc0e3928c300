#include "run/sql_inputs.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "formats/inference/common_schema.h"

namespace tablecast::run {
namespace {

std::map<std::string, ColumnType> common_types(const std::vector<Scan>& frames) {
  const formats::CommonSchema common(frames);
  std::map<std::string, ColumnType> types;
  for (const auto& frame : frames) {
    for (const auto& [name, type] : common.of(frame.schema)) {
      ColumnType& known = types[name];
      if (known.kind == TypeKind::null) known = type;
      if (known != type && type.kind != TypeKind::null) {
        fail(Code::invalid, "Column '{}' is {} in one version and {} in another. Read those versions separately", name,
             to_string(known), to_string(type));
      }
    }
  }
  return types;
}

}  // namespace

sql::SqlInput join_frames(std::string name, std::vector<Scan> frames) {
  sql::SqlInput input{std::move(name)};
  std::map<std::string, std::size_t> places;
  for (const auto& frame : frames) {
    for (const auto& column : frame.schema) {
      if (places.emplace(column.name, input.schema.size()).second) input.schema.push_back(column);
    }
  }
  // A frame with no rows has no say in the types: those of a file with only a header are guesses.
  std::erase_if(frames, [](const Scan& frame) { return frame.rows == 0; });
  at_place(formatted("Table '{}'", input.name), [&] {
    check_column_names(input.schema);
    for (auto& [column, type] : common_types(frames)) input.schema[places.at(column)].type = std::move(type);
  });
  input.parts = std::move(frames);
  return input;
}

}  // namespace tablecast::run
