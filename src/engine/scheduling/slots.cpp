#include "engine/scheduling/slots.h"

namespace tablecast::engine {

bool Slots::has_room(std::optional<ConnectionKey> connection, Timestamp now) {
  constexpr std::chrono::seconds time_in_slot(1);  // LIMIT
  int of_server = 0;
  int of_connection = 0;
  std::optional<Timestamp> next_free;
  for (const auto& [run, slot] : taken_) {
    if (connection && slot.connection == connection) ++of_connection;
    if (slot.connection && slot.since + time_in_slot <= now) continue;
    ++of_server;
    if (slot.connection) next_free = earlier(next_free, slot.since + time_in_slot);
  }
  if (of_connection >= limits_.runs_per_connection) return false;
  if (of_server >= limits_.runs) wake_ = next_free;
  return of_server < limits_.runs;
}

std::chrono::microseconds Slots::give_back(RunKey run, Timestamp now) {
  return std::max(now - taken_.extract(run).mapped().since, {});
}

}  // namespace tablecast::engine
