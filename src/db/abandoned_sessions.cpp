#include "db/abandoned_sessions.h"

#include <deque>
#include <map>
#include <optional>

#include "base/error.h"
#include "base/mutex.h"

namespace tablecast::db {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t sessions_per_login = 1'000;  // LIMIT

struct Logins {
  Mutex mutex;
  std::map<std::string, Clock::time_point> hangs GUARDED_BY(mutex);
  std::map<std::string, std::deque<std::string>> endings GUARDED_BY(mutex);
};

Logins& logins() {
  static Logins all;
  return all;
}

std::string login_of(const ServerAddress& address) {
  return formatted("{}@{}/{}", address.user, address.shown(), address.database);
}

std::optional<std::string> take_ending(const ServerAddress& address) {
  auto& all = logins();
  const Lock lock(all.mutex);
  const auto found = all.endings.find(login_of(address));
  if (found == all.endings.end()) return std::nullopt;
  auto ending = std::move(found->second.front());
  found->second.pop_front();
  if (found->second.empty()) all.endings.erase(found);
  return ending;
}

}  // namespace

void note_hang(const ServerAddress& address) {
  auto& all = logins();
  const Lock lock(all.mutex);
  all.hangs[login_of(address)] = Clock::now();
}

bool has_hung_since(const ServerAddress& address, Clock::time_point time) {
  auto& all = logins();
  const Lock lock(all.mutex);
  const auto found = all.hangs.find(login_of(address));
  return found != all.hangs.end() && found->second >= time;
}

void note_abandoned_session(const ServerAddress& address, std::string ending) {
  auto& all = logins();
  const Lock lock(all.mutex);
  auto& endings = all.endings[login_of(address)];
  if (endings.size() == sessions_per_login) endings.pop_front();
  endings.push_back(std::move(ending));
}

void end_abandoned_sessions(const ServerAddress& address, const std::function<void(const std::string&)>& run) {
  while (auto ending = take_ending(address)) {
    try {
      run(*ending);
    } catch (const Error& error) {
      if (error.code() == Code::invalid) continue;  // It has ended, or this login may not end it.
      note_abandoned_session(address, std::move(*ending));
      throw;
    }
  }
}

}  // namespace tablecast::db
