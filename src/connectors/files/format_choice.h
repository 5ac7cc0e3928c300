// The options `format` and `format_cfg`, which file sources and destinations share.
#pragma once

#include <map>
#include <optional>

#include "base/json.h"
#include "formats/file_format.h"

namespace tablecast::connect {

// Nothing if each file's name decides.
std::optional<FileFormat> chosen_format(const JsonObject& options);

// Each format's part of `format_cfg`.
std::map<FileFormat, JsonObject> format_settings(const JsonObject& options);

}  // namespace tablecast::connect
