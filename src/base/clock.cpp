#include "base/clock.h"

#include <map>

#include "base/calendar.h"
#include "base/format.h"
#include "base/text.h"

namespace tablecast {

using namespace std::chrono;

Timestamp now() { return floor<microseconds>(system_clock::now()); }

std::string format_timestamp(Timestamp time) { return formatted("{:%FT%T}Z", time); }

std::optional<Timestamp> parse_timestamp(std::string_view text) {
  const auto scanned = scan_time(text, TimeSyntax::loose);
  if (!scanned) return std::nullopt;
  return Timestamp(microseconds(scanned->since_1970().count(std::micro::den)));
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
