#include "model/retention.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

namespace tablecast {

Retention parse_retention(std::string_view text) {
  if (text == keep_all) return {};
  if (const auto count = parse_integer(text); count >= 1) return {.count = count};
  if (const auto age = parse_duration(text)) return {.age = age};
  fail(Code::invalid, "'{}' is not a retention. Use all, a count of versions such as 10, or an age such as 30d or 12h",
       text);
}

}  // namespace tablecast
