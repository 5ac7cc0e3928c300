#include "base/clock.h"

#include <sstream>

#include "base/format.h"

namespace tablecast {

using namespace std::chrono;

Timestamp now() { return floor<microseconds>(system_clock::now()); }

std::string format_timestamp(Timestamp time) { return formatted("{:%FT%T}Z", time); }

std::optional<Timestamp> parse_timestamp(std::string_view text) {
  std::string normal(text);
  if (normal.size() > 10 && normal[10] == ' ') normal[10] = 'T';
  if (normal.ends_with('Z')) normal.replace(normal.size() - 1, 1, "+00:00");
  for (const char* pattern : {"%FT%T%Ez", "%FT%T", "%FT%R%Ez", "%FT%R", "%F"}) {
    std::istringstream in(normal);
    Timestamp time;
    if (from_stream(in, pattern, time) && in.peek() == std::char_traits<char>::eof()) return time;
  }
  return std::nullopt;
}

}  // namespace tablecast
