#include "dataset/bulk/action.h"

#include <nlohmann/json.hpp>

#include "base/enum_names.h"
#include "formats/text_encoding.h"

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

void check_encoding_of(const Action& action) {
  if (action.is_export()) fail(Code::invalid, "It is not supported for EXPORT, which writes UTF-8");
  if (action.format == connect::FileFormat::parquet) fail(Code::invalid, "It is not supported for PARQUET");
  if (connect::is_lossy_encoding(*action.encoding)) {
    fail(Code::invalid, "{} is not supported, since it could change an id. Name the files' own encoding",
         *action.encoding);
  }
  connect::check_encoding(*action.encoding);
}

}  // namespace

Action parse_action(const JsonObject& json) {
  json.allow_only({"operation", "locationUri", "format", "encoding"});
  Action action{operations.parse(json.text("operation")), json.text("locationUri"), formats.parse(json.text("format")),
                json.optional_text("encoding")};
  if (action.uri.size() > most_uri_bytes) fail(Code::too_large, "'locationUri' has at most {} bytes", most_uri_bytes);
  if (action.encoding) at_place("'encoding'", [&] { check_encoding_of(action); });
  return action;
}

Json to_json(const Action& action) {
  Json json{{"operation", operations.name(action.operation)},
            {"locationUri", action.uri},
            {"format", formats.name(action.format)}};
  if (action.encoding) json["encoding"] = *action.encoding;
  return json;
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
