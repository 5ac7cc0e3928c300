#include "access/audit.h"

#include "base/log.h"

namespace tablecast::access {
namespace {

constexpr std::int64_t kept_entries = 1'000'000;  // LIMIT
constexpr std::int64_t page_entries = 10'000;     // LIMIT
constexpr std::size_t text_bytes = 2000;          // LIMIT
// A program with the wrong role must not cost a write for each request, nor push the history out.
constexpr int refusals_per_minute = 60;  // LIMIT

}  // namespace

Audit::Audit(catalog::Database& database) : database_(database), refusals_(std::chrono::minutes(1)) {}

void Audit::record(AuditEntry entry) try {
  if (entry.status == http_status(Code::forbidden) && refusals_.take({{entry.user, refusals_per_minute}})) return;
  catalog::Transaction transaction(database_, catalog::Transaction::Durability::deferred);
  for (auto* text : {&entry.action, &entry.detail}) *text = text->substr(0, text_bytes);
  catalog::Accounts(database_).add_audit_entry(entry, kept_entries);
  transaction.commit();
} catch (const std::exception& error) {
  log_error(formatted("The audit log lacks {} by {}: {}", entry.action, entry.user, error.what()));
}

std::vector<AuditEntry> Audit::read(const AuditFilter& filter) const {
  constexpr std::int64_t usual_limit = 100;
  const auto limit = filter.limit.value_or(usual_limit);
  if (limit < 1 || limit > page_entries) fail(Code::invalid, "'limit' must be from 1 to {}", page_entries);
  return catalog::Accounts(database_).audit_entries(filter, limit);
}

}  // namespace tablecast::access
