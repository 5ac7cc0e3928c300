#include "api/http/strict_json.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/exact_numbers.h"
#include "base/json_parser.h"
#include "base/unicode.h"

namespace tablecast::api {

Json parse_strict_json(std::string_view text) {
  if (text.empty()) fail(Code::invalid, "The body is empty, and must be JSON");
  // The library would take a zero byte for the end.
  if (text.contains('\0') || !is_utf8(text)) fail(Code::invalid, "Malformed JSON: it is not UTF-8 text");
  return parse_json(text, {.inexact_number = exact_number, .refuses_repeated_keys = true});
}

}  // namespace tablecast::api
