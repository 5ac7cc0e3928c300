#include "dataset/bulk/action.h"

#include <nlohmann/json.hpp>

#include "base/enum_names.h"

namespace tablecast::dataset::bulk {
namespace {

constexpr std::size_t most_uri_bytes = 4'096;  // LIMIT

constexpr EnumNames<Operation, 6> operations{
    "known operation. Use UPSERT, INSERT_IGNORE, PATCH, DELETE, MERGE or EXPORT",
    {"UPSERT", "INSERT_IGNORE", "PATCH", "DELETE", "MERGE", "EXPORT"}};
constexpr EnumNames<connect::FileFormat, 3> formats{"known format. Use JSON, CSV or PARQUET",
                                                    {"CSV", "JSON", "PARQUET"}};

constexpr std::array count_names{std::pair{"read", &Counts::read}, std::pair{"created", &Counts::created},
                                 std::pair{"updated", &Counts::updated}, std::pair{"deleted", &Counts::deleted},
                                 std::pair{"exported", &Counts::exported}};

}  // namespace

Action parse_action(const JsonObject& json) {
  json.allow_only({"operation", "locationUri", "format"});
  Action action{operations.parse(json.text("operation")), json.text("locationUri"), formats.parse(json.text("format"))};
  if (action.uri.size() > most_uri_bytes) fail(Code::too_large, "'locationUri' has at most {} bytes", most_uri_bytes);
  return action;
}

Json to_json(const Action& action) {
  return {{"operation", operations.name(action.operation)},
          {"locationUri", action.uri},
          {"format", formats.name(action.format)}};
}

Counts& Counts::operator+=(const Counts& other) {
  for (const auto& [name, count] : count_names) this->*count += other.*count;
  return *this;
}

Counts parse_counts(const JsonObject& json) {
  Counts counts;
  for (const auto& [name, count] : count_names) counts.*count = json.optional_integer(name).value_or(0);
  return counts;
}

Json to_json(const Counts& counts) {
  Json json;
  for (const auto& [name, count] : count_names) json[name] = counts.*count;
  return json;
}

}  // namespace tablecast::dataset::bulk
