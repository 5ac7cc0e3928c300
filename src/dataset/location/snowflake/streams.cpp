#include "dataset/location/snowflake/streams.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/ids.h"
#include "base/log.h"
#include "base/text.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/outbox.h"
#include "dataset/location/snowflake/packed_sql.h"
#include "dataset/location/state_table.h"
#include "db/snowflake/syntax.h"

namespace tablecast::dataset::snowflake {
namespace {

using db::snowflake::folded;

// The names of those that have been created, with spaces between.
constexpr std::string_view created_streams = "streams";

std::string stream_name(const LinkPool& pool, std::size_t slot) {
  return name_prefix(pool, "stream") + folded(pool.schemas[slot].name);
}

}  // namespace

std::string name_prefix(const LinkPool& pool, std::string_view kind) {
  return folded(formatted("_tablecast_{}_{}_", kind, content_hash(pool.owner).substr(0, 16)));
}

Streams::Streams(Link& link) : link_(link), pool_(link.pool()), session_(dynamic_cast<DeferringSession&>(link.sql())) {}

void Streams::align() {
  StateTable state(link_);
  const auto recorded = state.get(created_streams).value_or("");
  std::vector<std::string> wanted;
  std::vector<RowChange> reloads;
  for (std::size_t slot = 0; slot < pool_.schemas.size(); ++slot) {
    reloads.push_back({slot});
    if (!pool_.settings.captures) continue;
    wanted.push_back(stream_name(pool_, slot));
    if (!std::ranges::contains(split(recorded, " "), wanted.back())) create(slot);
  }
  if (const auto names = join(wanted, " "); names != recorded) {
    link_.run("BEGIN");
    state.set(created_streams, names);
    // The streams may still hold changes that the versioned tables lack.
    if (wanted.empty()) Outbox(link_).append(reloads, made_in_bulk, now());
    link_.run("COMMIT");
  }
  for (const auto& [name, is_stale] : staleness()) {
    if (!std::ranges::contains(wanted, name)) link_.run("DROP STREAM IF EXISTS " + name);
  }
}

void Streams::drop_all() {
  for (const auto& [name, is_stale] : staleness()) link_.run("DROP STREAM IF EXISTS " + name);
}

void Streams::check(bool renews) {
  const auto streams = staleness();
  for (std::size_t slot = 0; slot < pool_.schemas.size(); ++slot) {
    const auto name = stream_name(pool_, slot);
    const auto found = streams.find(name);
    if (found != streams.end() && !found->second) continue;
    const auto loss = formatted("The stream {} of '{}' is {}, so changes since the last capture are lost", name,
                                pool_.schemas[slot].name, found == streams.end() ? "gone" : "stale");
    if (!renews) throw Error(Code::diverged, loss);
    log_error(loss + ". They make no events, and the table is loaded again");
    // First, so that the table is loaded even if the server dies once the stream looks sound.
    link_.run("BEGIN");
    link_.become_writer(random_id());
    const RowChange reload{slot};
    Outbox(link_).append({&reload, 1}, made_in_bulk, now());
    link_.run("COMMIT");
    create(slot);
  }
}

void Streams::drain() {
  for (std::size_t slot = 0; slot < pool_.schemas.size(); ++slot) drain(link_.table(slot), link_.places(slot));
}

void Streams::drain_early(std::size_t slot, std::span<const std::size_t> absent) {
  if (!pool_.settings.captures) return;
  const auto streams = staleness();
  if (const auto found = streams.find(stream_name(pool_, slot)); found == streams.end() || found->second) return;
  auto table = link_.table(slot);
  for (const auto field : absent) table.quoted_columns[field].clear();
  link_.run("BEGIN");
  link_.become_writer(random_id());
  drain(table, link_.places(slot));
  link_.run("COMMIT");
}

// Changes are paired by id rather than by row, so that each object has one. A stream gives them in no order.
void Streams::drain(const ObjectTable& table, const Places& places) {
  link_.run(formatted(
      "INSERT INTO {0} (seq, schema_name, made_by, made_at, b0, a0) "
      "SELECT (SELECT COALESCE(MAX(seq), 0) FROM {0}) + ROW_NUMBER() OVER (ORDER BY a0 IS NOT NULL, latest, id), "
      "{1}, '{2}', '{3}', b0, a0 FROM (SELECT id, MAX(updated) AS latest, "
      "MAX(IFF(action = 'DELETE', packed, NULL)) AS b0, MAX(IFF(action = 'INSERT', packed, NULL)) AS a0 "
      "FROM (SELECT s.id, s.updated, s.METADATA$ACTION AS action, {4} AS packed FROM {5} AS s) AS sides GROUP BY id) "
      "AS pairs WHERE b0 IS DISTINCT FROM a0",
      link_.outbox_name(), session_.literal(pool_.schemas[table.slot].name), made_by_unknown, format_timestamp(now()),
      packed_sql(table, "s.", places), stream_name(pool_, table.slot)));
}

// AT(STREAM => ...) cannot be used in a plain query, so what the stream holds is undone. One query sees both as of one
// moment.
std::string Streams::table_at_offset(std::size_t slot) {
  const auto& table = link_.table(slot);
  return formatted(
      "(SELECT {0} FROM {1} WHERE id NOT IN (SELECT s.id FROM {2} AS s WHERE s.METADATA$ACTION = 'INSERT') "
      "UNION ALL SELECT {0} FROM {2} AS s WHERE s.METADATA$ACTION = 'DELETE') AS earlier",
      join(table.quoted_columns, ", "), table.quoted_name, stream_name(pool_, slot));
}

std::map<std::string, bool> Streams::staleness() {
  std::map<std::string, bool> streams;
  for (auto& row : session_.client().show(formatted("SHOW STREAMS LIKE '{}%'", name_prefix(pool_, "stream")))) {
    streams[row["name"]] = to_lower(row["stale"]) == "true";
  }
  return streams;
}

void Streams::create(std::size_t slot) {
  link_.run(
      formatted("CREATE OR REPLACE STREAM {} ON TABLE {}", stream_name(pool_, slot), link_.table(slot).quoted_name));
}

}  // namespace tablecast::dataset::snowflake
