#include "access/audit.h"

#include <limits>

#include "base/log.h"

namespace tablecast::access {
namespace {

constexpr std::int64_t kept_entries = 1'000'000;  // LIMIT
constexpr std::int64_t page_entries = 10'000;     // LIMIT
constexpr std::size_t text_bytes = 2000;          // LIMIT
// A program with the wrong role must not cost a write for each request, nor push the history out.
constexpr int refusals_per_minute = 60;  // LIMIT

AuditEntry read_entry(catalog::Query& row) {
  return {row.read<std::int64_t>(), row.read<Timestamp>(),   row.read<std::string>(),
          row.read<TokenId>(),      row.read<std::string>(), row.read<std::string>(),
          row.read<std::string>(),  row.read<int>(),         row.read<std::string>()};
}

}  // namespace

Audit::Audit(catalog::Database& database) : database_(database), refusals_(std::chrono::minutes(1)) {}

void Audit::record(const AuditEntry& entry) try {
  if (entry.status == http_status(Code::forbidden) && refusals_.take({{entry.user, refusals_per_minute}})) return;
  catalog::Transaction transaction(database_, catalog::Transaction::Durability::deferred);
  const auto seq = database_.insert<Key<AuditEntry>>(
      "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, (SELECT key FROM projects WHERE name = ? AND NOT deleted), ?, ?)",
      now(), entry.user, entry.token, entry.address, entry.action.substr(0, text_bytes), entry.project, entry.status,
      entry.detail.substr(0, text_bytes));
  database_.execute("DELETE FROM audit WHERE seq <= ?", seq.value - kept_entries);
  transaction.commit();
} catch (const std::exception& error) {
  log_error(formatted("The audit log lacks {} by {}: {}", entry.action, entry.user, error.what()));
}

std::vector<AuditEntry> Audit::read(const AuditFilter& filter) const {
  constexpr std::int64_t usual_limit = 100;
  const auto limit = filter.limit.value_or(usual_limit);
  if (limit < 1 || limit > page_entries) fail(Code::invalid, "'limit' must be from 1 to {}", page_entries);
  // Each filter has its own text, so that SQLite uses its index.
  return database_.rows(
      read_entry,
      formatted("SELECT seq, time, user, token, address, action, name, status, detail FROM audit "
                "LEFT JOIN projects ON key = project WHERE {} AND {} AND seq < ?3 ORDER BY seq DESC LIMIT ?4",
                filter.project ? "project = ?1" : "?1 IS NULL", filter.user ? "user = ?2" : "?2 IS NULL"),
      filter.project, filter.user, filter.before.value_or(std::numeric_limits<std::int64_t>::max()), limit);
}

}  // namespace tablecast::access
