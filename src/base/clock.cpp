#include "base/clock.h"

#include <map>
#include <sstream>

#include "base/format.h"
#include "base/text.h"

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

std::optional<seconds> parse_duration(std::string_view text) {
  const std::map<std::string_view, seconds> units{{"s", 1s}, {"m", 1min}, {"h", 1h}, {"d", 24h}, {"w", 7 * 24h}};
  constexpr seconds longest = years(100);
  seconds total{};
  while (!text.empty()) {
    const auto digits = std::min(text.find_first_not_of("0123456789"), text.size());
    const auto count = parse_integer(text.substr(0, digits));
    const auto unit = units.find(text.substr(digits, 1));
    if (!count || unit == units.end() || *count > (longest - total) / unit->second) return std::nullopt;
    total += *count * unit->second;
    text.remove_prefix(digits + 1);
  }
  return total > 0s ? std::optional(total) : std::nullopt;
}

}  // namespace tablecast
