#include "connectors/files/format_choice.h"

#include "base/error.h"

namespace tablecast::connect {

std::optional<FileFormat> chosen_format(const JsonObject& options) {
  return parse_file_format(options.optional_text("format").value_or("auto"));
}

std::map<FileFormat, JsonObject> format_settings(const JsonObject& options) {
  std::map<FileFormat, JsonObject> settings;
  const auto given = options.optional_object("format_cfg");
  if (!given) return settings;
  at_place("format_cfg", [&] {
    for (const auto& name : given->names()) {
      const auto format = parse_file_format(name);
      if (!format) fail(Code::invalid, "Its keys must be formats such as CSV, and not AUTO");
      settings.emplace(*format, given->object(name));
    }
  });
  return settings;
}

}  // namespace tablecast::connect
