#include "connectors/cdc/postgres/position.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/encoding.h"
#include "base/text.h"

namespace tablecast::connect::postgres {
namespace {

constexpr std::string_view format_name = "pgoutput1";

std::string short_hash(std::string_view text) { return content_hash(text).substr(0, 12); }

// Throws `diverged` unless the server's log has all that `timeline` had before `lsn`.
void check_descent(const Timelines& server, Timeline timeline, Lsn lsn) {
  if (timeline.id == 0 || timeline == server.back()) return;
  const auto found = std::ranges::find(server, timeline);
  if (found == server.end()) {
    fail(Code::diverged,
         "The stream was following timeline {}, from which this server's log does not descend. It may be a former "
         "primary, or another standby that was promoted",
         timeline.id);
  }
  if (const auto end = std::next(found)->start; lsn > end) {
    fail(Code::diverged,
         "This server was promoted or restored at {}, and the stream had read up to {}, so it may have changes that "
         "the database has lost. To keep a stream behind a standby, name the standby's slot in the primary's "
         "synchronized_standby_slots",
         lsn_text(end), lsn_text(lsn));
  }
}

}  // namespace

Timelines read_timelines(FeedClient& replication) {
  const auto present = parse_integer(replication.select("IDENTIFY_SYSTEM").at(0).at(1)).value();
  if (present == 1) return {{present, 0}};
  const auto history = replication.select(formatted("TIMELINE_HISTORY {}", present)).at(0).at(1);
  Timelines timelines;
  Lsn start = 0;
  // Each line has a timeline, where it was left, and why.
  for (const auto line : split(history, "\n")) {
    const auto fields = split(trim(line), "\t");
    const auto id = fields.size() < 2 ? std::nullopt : parse_integer(fields[0]);
    if (!id) continue;
    timelines.push_back({*id, start});
    start = parse_lsn(fields[1]);
  }
  timelines.push_back({present, start});
  return timelines;
}

Position Position::of(Lsn lsn, const std::string& database, const FeedOptions& options, const Tables& tables) {
  Position position{lsn, database, options.slot};
  for (const auto& table : tables) {
    const auto* listing = table.whole_listing(options.publication);
    position.tables.push_back({short_hash(table.shown), std::to_string(table.id), listing ? listing->stamp : ""});
  }
  return position;
}

std::optional<Position> Position::parse(std::string_view text) {
  constexpr std::size_t words_before_tables = 5;
  const auto words = split(text, " ") | std::ranges::to<std::vector<std::string>>();
  if (words.size() < words_before_tables || words[1] != format_name) return std::nullopt;
  const auto place = split(words[0], "@");
  const auto number = [&](std::size_t i) { return i < place.size() ? parse_integer(place[i]).value_or(0) : 0; };
  Position position{number(0), words[2], words[3]};
  position.timeline = {number(1), number(2)};
  const auto layouts = split(words[4], ";");  // After a word that means nothing.
  for (auto at = words_before_tables; at + 2 < words.size(); at += 3) {
    position.tables.push_back({words[at], words[at + 1], words[at + 2]});
    if (position.tables.size() < layouts.size()) position.tables.back().layout = layouts[position.tables.size()];
  }
  return position;
}

std::string Position::text_after_lsn() const {
  auto text = formatted("@{}@{} {} {} {} layouts", timeline.id, timeline.start, format_name, database, slot);
  for (const auto& table : tables) text += ';' + table.layout;
  for (const auto& table : tables) text += formatted(" {} {} {}", table.name_hash, table.id, table.stamp);
  return text;
}

Position resume_point(FeedClient& client, std::string_view text, const FeedOptions& options, const Tables& tables) {
  const auto old = Position::parse(text);
  const auto now = Position::of(0, client.identity(), options, tables);
  if (!old || old->database != now.database) fail(Code::diverged, "The stream was following another database");
  if (old->slot != now.slot) fail(Code::diverged, "The stream was following another replication slot, '{}'", old->slot);
  check_slot_holds(client, options.slot, old->lsn);
  if (client.is_true(formatted("pg_current_wal_insert_lsn() < {}", literal(lsn_text(old->lsn))))) {
    fail(Code::diverged, "The database is older than what has been read from it, as after a restore");
  }
  return *old;
}

const Position::Followed* find_followed(const Position& old, const Position& now, std::size_t slot, const Table& table,
                                        const FeedOptions& options) {
  using Followed = Position::Followed;
  const Followed& current = now.tables[slot];
  const bool reloads = options.after_ddl == AfterDdl::reload;
  const auto named = std::ranges::find(old.tables, current.name_hash, &Followed::name_hash);
  const auto same = std::ranges::find(old.tables, current.id, &Followed::id);
  if (named != old.tables.end() && named != same) {
    if (reloads) return nullptr;
    fail(Code::diverged, "The table '{}' has been replaced by another of that name", table.shown);
  }
  if (same == old.tables.end()) {
    if (options.start_from == StartFrom::full) return options.loads_new_tables ? nullptr : &current;
    fail(Code::diverged, "The table '{}' was not followed before, so its changes until now are missing", table.shown);
  }
  if (same->stamp != current.stamp) {
    fail(Code::diverged, "The publication '{}' has been changed or replaced, so changes to '{}' may be missing",
         options.publication, table.shown);
  }
  // A mirror is stored by its slot.
  return reloads && options.mirror && std::cmp_not_equal(same - old.tables.begin(), slot) ? nullptr : &*same;
}

void check_timeline(FeedClient& client, std::string_view text, const Timelines& server) {
  const auto old = Position::parse(text);
  if (!old || old->database != client.identity()) return;
  check_descent(server, old->timeline, old->lsn);
  if (old->timeline.id != 0 && old->timeline != server.back() && !find_slot(client, old->slot)) {
    fail(Code::diverged,
         "This server was promoted or restored, and lacks the replication slot '{}'. A standby copies it only from "
         "PostgreSQL 17 on, with sync_replication_slots",
         old->slot);
  }
}

void check_slot_holds(FeedClient& client, const std::string& name, Lsn lsn) {
  const auto slot = find_slot(client, name);
  if (!slot) fail(Code::diverged, "The replication slot '{}' is gone, with the changes that it held", name);
  if (slot->is_lost) {
    fail(Code::diverged, "PostgreSQL has invalidated the replication slot '{}', as it does past max_slot_wal_keep_size",
         name);
  }
  if (slot->confirmed > lsn) {
    fail(Code::diverged,
         "The replication slot '{}' is at {}, past this stream's {}: it was recreated, or read by another", name,
         lsn_text(slot->confirmed), lsn_text(lsn));
  }
}

}  // namespace tablecast::connect::postgres
