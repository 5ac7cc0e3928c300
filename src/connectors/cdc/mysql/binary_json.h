// Decodes MySQL's binary form of JSON, in which the log holds the values of JSON columns.
#pragma once

#include <string>
#include <string_view>

namespace tablecast::connect::mysql {

// MySQL's stored JSON as the very text that a SELECT gives, which is what a snapshot holds.
void append_binary_json(std::string& out, std::string_view document);

}  // namespace tablecast::connect::mysql
