#include "connectors/cdc/postgres/owned_resources.h"

#include <algorithm>
#include <ranges>

#include "base/ids.h"
#include "base/log.h"
#include "base/text.h"
#include "connectors/cdc/postgres/connection.h"

namespace tablecast::connect::postgres {
namespace {

constexpr std::string_view comment_form = "Made by Tablecast for the slot {} of the feed {}";

}  // namespace

OwnedResources::OwnedResources(FeedClient& client, const std::string& notes)
    : client_(client), database_(client.identity()) {
  const auto words = split(notes, " ");
  id_ = notes.empty() ? random_id() : words.front();
  for (const auto word : words | std::views::drop(1)) {
    const auto parts = split(word, "/");
    parts.front() == database_ ? slots_.emplace_back(parts.back()) : slots_elsewhere_.emplace_back(word);
  }
  for (const auto& row : client.select(formatted(R"(SELECT pubname, parts[1], parts[2]
      FROM pg_publication, regexp_match(obj_description(oid, 'pg_publication'), {}) AS parts WHERE parts IS NOT NULL)",
                                                 literal(formatted(comment_form, "(\\w+)", "(\\w+)"))))) {
    publications_.push_back({row[0], row[1], row[2]});
  }
}

bool OwnedResources::has_slot(const std::string& name) const { return std::ranges::contains(slots_, name); }

bool OwnedResources::has_publication(const std::string& name) const {
  return std::ranges::any_of(publications_, [&](const auto& made) { return made.name == name && made.feed == id_; });
}

void OwnedResources::check_not_anothers(const FeedOptions& options) const {
  for (const auto& [name, slot, feed] : publications_) {
    if (feed == id_ || (name != options.publication && slot != options.slot)) continue;
    fail(Code::invalid,
         "The replication slot '{}' and the publication '{}' belong to another stream, and each needs its own. If that "
         "one is gone for good, run: DROP PUBLICATION {}; SELECT pg_drop_replication_slot({});",
         slot, name, quoted_name(name), literal(slot));
  }
}

void OwnedResources::add_slot(const std::string& name, ChangeSink& sink) {
  if (!has_slot(name)) slots_.push_back(name);
  sink.remember(notes());
}

void OwnedResources::publish(const FeedOptions& options, const Tables& tables, ChangeSink& sink) {
  const auto name = quoted_name(options.publication);
  std::vector<std::string> listed;
  bool is_whole = true;
  for (const auto& table : tables) {
    listed.push_back("ONLY " + table.name);
    is_whole &= table.whole_listing(options.publication) != nullptr;
  }
  const auto settings = formatted("publish = 'insert, update, delete, truncate', publish_via_partition_root = false{}",
                                  client_.publishes_generated_columns() ? ", publish_generated_columns = stored" : "");
  const auto comment =
      formatted("COMMENT ON PUBLICATION {} IS {}", name, literal(formatted(comment_form, options.slot, id_)));
  if (!has_publication(options.publication)) {
    sink.remember(notes());
    client_.execute(
        formatted("CREATE PUBLICATION {} FOR TABLE {} WITH ({}); {}", name, join(listed, ", "), settings, comment));
    return;
  }
  const auto is_published = [&](std::string_view condition) {
    return client_.is_true(
        formatted("{} FROM pg_publication AS p WHERE pubname = {}", condition, literal(options.publication)));
  };
  // Setting them changes every listing's stamp, so it is done only when they are wrong.
  if (!is_published(R"(pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot
      AND to_jsonb(p) ->> 'pubgencols' IS DISTINCT FROM 'n')")) {
    client_.execute(formatted("ALTER PUBLICATION {} SET ({})", name, settings));
  }
  if (!is_whole ||
      !is_published(formatted("(SELECT count(*) FROM pg_publication_rel WHERE prpubid = p.oid) = {}", tables.size()))) {
    client_.execute(formatted("ALTER PUBLICATION {} SET TABLE {}", name, join(listed, ", ")));
  }
  if (std::ranges::find(publications_, options.publication, &Publication::name)->slot != options.slot) {
    client_.execute(comment);
  }
}

void OwnedResources::keep_only(const FeedOptions& options, ChangeSink& sink) {
  const auto before = notes();
  drop_others(options);
  if (notes() != before) sink.remember(notes());
}

std::string OwnedResources::drop_here() {
  drop_others({});
  return notes();
}

void OwnedResources::drop_all() {
  const auto remedy = statements_elsewhere(drop_here(), database_);
  if (remedy.empty()) return;
  log_error(
      formatted("A deleted stream made a replication slot under an earlier connection, where it holds back the log. "
                "There, run: {}",
                remedy));
}

std::string OwnedResources::notes() const {
  auto text = id_;
  for (const auto& slot : slots_) text += formatted(" {}/{}", database_, slot);
  for (const auto& slot : slots_elsewhere_) text += " " + slot;
  return text;
}

void OwnedResources::drop_others(const FeedOptions& options) {
  for (const auto& slot : slots_) {
    if (slot == options.slot) continue;
    claim_slot(client_, slot);
    drop_slot(client_, slot);
    unclaim_slot(client_, slot);
  }
  std::erase_if(slots_, [&](const std::string& slot) { return slot != options.slot; });
  for (const auto& [name, slot, feed] : publications_) {
    if (feed == id_ && name != options.publication) client_.execute("DROP PUBLICATION IF EXISTS " + quoted_name(name));
  }
}

std::string statements_elsewhere(std::string_view notes, std::string_view database) {
  std::vector<std::string> statements;
  for (const auto word : split(notes, " ") | std::views::drop(1)) {
    const auto parts = split(word, "/");
    if (parts.front() != database) {
      statements.push_back(formatted("SELECT pg_drop_replication_slot({});", literal(parts.back())));
    }
  }
  return join(statements, " ");
}

}  // namespace tablecast::connect::postgres
