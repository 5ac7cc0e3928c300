#include "connectors/database/cursor_state.h"

#include <cmath>
#include <cstring>

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/enum_names.h"
#include "value/calendar.h"
#include "value/convert.h"

namespace tablecast::connect::database {
namespace {

constexpr EnumNames<CursorValue::Kind, 6> kinds{"kind of cursor value",
                                                {"integer", "real", "decimal", "date", "moment", "text"}};

Json json_of(const std::optional<CursorValue>& value) {
  return value ? Json{{"kind", kinds.name(value->kind)}, {"text", value->text}} : Json();
}

std::optional<CursorValue> value_in(const JsonObject& json, std::string_view name) {
  return json.optional_object(name).transform(
      [](const JsonObject& value) { return CursorValue{kinds.parse(value.text("kind")), value.text("text")}; });
}

}  // namespace

std::optional<CursorValue> CursorValue::of(const Value& value) {
  Arena arena;
  const auto spelled = [&](Kind kind, const Value& what) {
    return CursorValue{kind, std::string(to_text(what, arena))};
  };
  if (value.as<Integer>()) return spelled(Kind::integer, value);
  if (value.as<Decimal>()) return spelled(Kind::decimal, value);
  if (value.as<Text>()) return spelled(Kind::text, value);
  if (value.as<double>() || value.as<float>()) {
    const double real = to_double(value, arena);
    return std::isfinite(real) ? std::optional(spelled(Kind::real, real)) : std::nullopt;
  }
  if (!value.as<Date>() && !value.as<Moment>()) return std::nullopt;
  constexpr std::int64_t year_1 = -719'162;
  constexpr std::int64_t year_10000 = 2'932'897;
  const auto day = day_of(to_moment(value)).days;
  if (day < year_1 || day >= year_10000) return std::nullopt;
  return spelled(value.as<Date>() ? Kind::date : Kind::moment, value);
}

Value CursorValue::value() const {
  switch (kind) {
    case Kind::integer: return Integer{Digits::parse(text).value().unscaled(0)};
    case Kind::real: return std::strtod(text.c_str(), nullptr);
    case Kind::decimal: return Decimal{text};
    case Kind::date: return to_date(Text{text});
    case Kind::moment: return parse_moment(text).value();
    case Kind::text: break;
  }
  return Text{text};
}

CursorState CursorState::parse(const JsonObject& json) {
  CursorState state{.column = json.text("column"),
                    .origin = json.text("origin"),
                    .floor = value_in(json, "floor"),
                    .seen = {json.texts("identity_columns"), json.texts("columns")},
                    .has_fallen = json.flag("has_fallen"),
                    .fallen_to = value_in(json, "fallen_to")};
  for (const auto& mark : json.objects("marks")) {
    state.marks.push_back({parse_timestamp(mark.text("time")).value(), value_in(mark, "value").value(),
                           mark.has("waits_for") ? std::optional(mark.texts("waits_for")) : std::nullopt});
  }
  const auto bytes = from_base64(json.text("hashes"));
  state.seen.hashes.resize(bytes.size() / sizeof(RowHash));
  if (!bytes.empty()) std::memcpy(state.seen.hashes.data(), bytes.data(), state.seen.hashes.size() * sizeof(RowHash));
  if (const auto count = json.optional_integer("counted")) state.counted = {value_in(json, "counted_from"), *count};
  return state;
}

Json CursorState::json() const {
  const std::string_view bytes(reinterpret_cast<const char*>(seen.hashes.data()), seen.hashes.size() * sizeof(RowHash));
  Json json{{"column", column},         {"origin", origin},
            {"floor", json_of(floor)},  {"identity_columns", seen.identity_columns},
            {"columns", seen.columns},  {"hashes", to_base64(bytes)},
            {"has_fallen", has_fallen}, {"fallen_to", json_of(fallen_to)},
            {"marks", Json::array()}};
  for (const auto& [time, value, waits_for] : marks) {
    json["marks"].push_back({{"time", format_timestamp(time)},
                             {"value", json_of(value)},
                             {"waits_for", waits_for ? Json(*waits_for) : Json()}});
  }
  if (counted) {
    json["counted"] = counted->count;
    json["counted_from"] = json_of(counted->first);
  }
  return json;
}

}  // namespace tablecast::connect::database
