#include "dataset/location/log_position.h"

#include "base/encoding.h"
#include "base/error.h"
#include "base/text.h"

namespace tablecast::dataset {
namespace {

constexpr std::string_view opening = "log ";

std::string short_hash(std::string_view text) { return content_hash(text).substr(0, 12); }

}  // namespace

LogPosition LogPosition::of(const ObjectSchemas& schemas) {
  std::string tables, columns;
  for (const auto& schema : schemas) {
    tables += schema.name + ';';
    columns += schema.name + ';';
    for (const auto& [name, type] : schema.columns()) columns += formatted("{} {},", name, to_string(type));
  }
  return {short_hash(tables), short_hash(columns)};
}

std::optional<LogPosition> LogPosition::parse(std::string_view text) {
  if (!text.starts_with(opening)) return std::nullopt;
  text.remove_prefix(opening.size());
  LogPosition position;
  for (auto* word : {&position.tables, &position.columns, &position.outbox}) {
    const auto end = text.find(' ');
    if (end == std::string_view::npos) return std::nullopt;
    *word = text.substr(0, end);
    text.remove_prefix(end + 1);
  }
  position.log = text;
  return position;
}

std::string LogPosition::text() const { return formatted("{}{} {} {} {}", opening, tables, columns, outbox, log); }

}  // namespace tablecast::dataset
