#include "connectors/cdc/postgres/layout.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "base/encoding.h"
#include "base/text.h"

namespace tablecast::connect::postgres {
namespace {

// One statement, as a rewrite shows only in a new file together with a new version of a column. Text and varchar count
// as one type. ATTACH updates every column of a partition, so one that is as old as the system columns rules it out.
constexpr auto layout_query = R"(, used (slot, attnum, type) AS (
    SELECT slot, attnum, atttypid FROM wanted JOIN pg_attribute ON attrelid = id WHERE attnum > 0 AND atttypid >= 16384
    UNION SELECT slot, used.attnum, part FROM used JOIN pg_type AS t ON t.oid = type, LATERAL (
        VALUES (typelem), (typbasetype)
        UNION ALL SELECT atttypid FROM pg_attribute AS a WHERE attrelid = typrelid AND a.attnum > 0
        UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)) AS parts (part)
      WHERE part >= 16384)
  SELECT slot, 'attribute', attnum::int8, 0::int8, CASE WHEN NOT attisdropped THEN attname::text END,
      (CASE WHEN atttypid = 'varchar'::regtype THEN 'text'::regtype ELSE atttypid END)::oid::text, a.xmin::text,
      EXISTS (SELECT FROM below JOIN pg_attribute AS p ON p.attrelid = below.id
        WHERE below.slot = wanted.slot AND p.attname = a.attname AND p.atthasmissing)
    FROM wanted JOIN pg_attribute AS a ON attrelid = id WHERE attnum > 0
  UNION ALL SELECT slot, 'fields', attnum, type::int8, (SELECT string_agg(format('%s %I %s', a.attnum, attname, atttypid),
      ',' ORDER BY a.attnum) FROM pg_attribute AS a WHERE attrelid = typrelid AND a.attnum > 0), '', '', false
    FROM used JOIN pg_type AS t ON t.oid = type WHERE typtype = 'c'
  UNION ALL SELECT slot, 'label', attnum, e.oid::int8, enumlabel::text, type::text, '', false
    FROM used JOIN pg_enum AS e ON enumtypid = type
  UNION ALL SELECT slot, 'member', 0, id::int8, (SELECT min(i.xmin::text) FROM pg_inherits AS i
        WHERE inhrelid = id AND (slot, id) NOT IN (TABLE wanted)), relfilenode::text, reltoastrelid::text,
      EXISTS (SELECT FROM pg_attribute AS a JOIN pg_attribute AS s ON s.attrelid = id AND s.attnum = -1
        WHERE a.attrelid = id AND a.attnum > 0 AND a.attinhcount > 0 AND a.xmin = s.xmin AND a.cmin = s.cmin)
    FROM below JOIN pg_class ON oid = id
  ORDER BY 1, 2, 3, 4)";

// The words of a fingerprint. One for each attribute follows.
enum Word : std::size_t { lost_names, choices_stamp, member_count, links, files, toasts, versions, first_attribute };

// An attribute's word starts with its name's hash. Two that collide only cost a snapshot.
constexpr std::size_t name_hash_size = 4;
constexpr std::string_view any_name = "*";
constexpr char excluded_mark = '-';

template <typename Items, typename Part = std::identity>
std::string hash_of(const Items& items, std::size_t count, Part part = {}) {
  std::string text;
  for (const auto& item : items | std::views::take(count)) (text += std::invoke(part, item)) += '\0';
  return content_hash(text).substr(0, 8);
}

std::string word_of(const Layout::Attribute& attribute, std::size_t facts = SIZE_MAX) {
  if (attribute.definition.empty()) return "";
  const auto word =
      content_hash(attribute.name).substr(0, name_hash_size) + content_hash(attribute.definition).substr(0, 8);
  facts = std::min(facts, attribute.type_facts.size());
  return facts == 0 ? word : formatted("{}.{}.{}", word, facts, hash_of(attribute.type_facts, facts));
}

std::string stored_word_of(const Layout::Attribute& attribute) {
  return attribute.is_excluded ? excluded_mark + content_hash(attribute.name).substr(0, 8) : word_of(attribute);
}

std::vector<std::string> words_of(const Layout& layout) {
  const auto count = layout.members.size();
  std::vector<std::string> words{"",
                                 layout.choices,
                                 std::to_string(count),
                                 hash_of(layout.members, count, &Layout::Member::link),
                                 hash_of(layout.members, count, &Layout::Member::file),
                                 hash_of(layout.members, count, &Layout::Member::toast),
                                 hash_of(layout.attributes, layout.attributes.size(), &Layout::Attribute::version)};
  for (const auto& attribute : layout.attributes) words.push_back(stored_word_of(attribute));
  return words;
}

// Adds to `lost` the names that have gone out of use, under which a copy may still hold values.
void compare_attributes(const Layout& layout, std::span<const std::string_view> old, std::string& lost, bool is_mirror,
                        LayoutChange& change) {
  const auto lose = [&lost](std::string_view name) {
    if (!lost.contains(name)) lost += name;
  };
  for (std::size_t i = 0; i < layout.attributes.size(); ++i) {
    const auto& attribute = layout.attributes[i];
    const auto word = word_of(attribute, 0);
    const auto before = i < old.size() && !old[i].starts_with(excluded_mark) ? old[i] : "";
    const auto parts = split(before, ".");
    if (word.empty()) {
      lose(i >= old.size() && attribute.name.empty() ? any_name : before.substr(0, name_hash_size));
      if (is_mirror && !before.empty()) change.cause = "a column was dropped";
    } else if (before.empty()) {
      if (is_mirror || attribute.is_filled || i < old.size()) change.cause = "a column was added";
      if (lost.contains(any_name) || lost.contains(word.substr(0, name_hash_size))) {
        change.cause = "a column was added under an earlier one's name";
      }
    } else if (parts[0] != word) {
      lose(before.substr(0, name_hash_size));
      change.cause = "a column was renamed or redefined";
    } else if (parts.size() > 1 && before != word_of(attribute, parse_integer(parts[1]).value_or(0))) {
      change.cause = attribute.is_enum ? "a label of an enum was renamed" : "a type that it uses was altered";
      if (!attribute.is_enum) change.backlog = Backlog::skipped;
    }
  }
}

// An exclusion names a column, but is meant for its values.
void compare_excluded(const Layout& layout, std::span<const std::string_view> old, LayoutChange& change) {
  for (const auto& [attribute, before] : std::views::zip(layout.attributes, old)) {
    if (!before.starts_with(excluded_mark)) continue;
    if (attribute.name.empty()) {
      change.has_dropped_excluded = true;
      change.cause = "an excluded column was dropped";
    } else if (!attribute.definition.empty() && std::ranges::contains(layout.attributes, before, stored_word_of)) {
      change.exposed = attribute.name;
    }
  }
}

}  // namespace

LayoutChange compare(const Layout& layout, std::string_view earlier, bool is_mirror) {
  LayoutChange change;
  auto words = words_of(layout);
  if (const auto old = split(earlier, ","); old.size() >= first_attribute) {
    const auto count = static_cast<std::size_t>(parse_integer(old[member_count]).value_or(0));
    if (old[links] != hash_of(layout.members, count, &Layout::Member::link) ||
        !std::ranges::all_of(layout.members | std::views::drop(count), &Layout::Member::began_empty)) {
      change.cause = "a partition was attached, detached or dropped";
    } else if (old[files] != hash_of(layout.members, count, &Layout::Member::file) &&
               (old[versions] != words[versions] ||
                old[toasts] != hash_of(layout.members, count, &Layout::Member::toast))) {
      // TRUNCATE and VACUUM FULL keep the columns and the TOAST table. SET UNLOGGED keeps only the columns.
      change.cause = "it was rewritten";
    }
    words[lost_names] = old[lost_names];
    compare_attributes(layout, std::span(old).subspan(first_attribute), words[lost_names], is_mirror, change);
    compare_excluded(layout, std::span(old).subspan(first_attribute), change);
    change.has_new_choices = old[choices_stamp] != layout.choices;
  }
  change.fingerprint = join(words, ",");
  return change;
}

std::vector<Layout> read_layouts(FeedClient& client, const FeedOptions& options, const Tables& tables) {
  std::vector<Layout> layouts;
  for (const auto& table : tables) layouts.push_back({.choices = table.choices.stamp()});
  std::map<std::pair<std::size_t, std::size_t>, std::string> types;  // By slot and attribute.
  for (const auto& row : client.select(with_tables(options) + layout_query)) {
    const auto slot = static_cast<std::size_t>(parse_integer(row[0]).value());
    const auto number = static_cast<std::size_t>(parse_integer(row[2]).value());
    const Table& table = tables.at(slot);
    auto& [attributes, members, choices] = layouts[slot];
    const auto& name = row[4];
    if (row[1] == "member") {
      members.push_back({row[3] + " " + row[4], row[5], row[6], row[7] == "t"});
    } else if (row[1] != "attribute") {
      attributes.at(number - 1).type_facts.push_back(row[4]);
      attributes[number - 1].is_enum |= row[5] == types[{slot, number}];
    } else {
      attributes.resize(number);
      attributes.back().name = name;
      attributes.back().is_excluded = table.choices.excludes(name);
      if (name.empty() || attributes.back().is_excluded || std::ranges::contains(table.unlogged_columns, name)) {
        continue;
      }
      const bool is_deferred = table.defers_keys && std::ranges::contains(table.keys, name);
      attributes.back() = {name, formatted("{} {} {}", row[5], is_deferred, name), row[6], row[7] == "t"};
      types[{slot, number}] = row[5];
    }
  }
  return layouts;
}

void expect_same_rows(FeedClient& client, const FeedOptions& options, const Tables& tables, Position& position) {
  expect_tables(client, options, tables);
  if (options.after_ddl == AfterDdl::ignore) return;
  const auto layouts = read_layouts(client, options, tables);
  for (std::size_t slot = 0; slot < tables.size(); ++slot) {
    auto change = compare(layouts[slot], position.tables[slot].layout, options.mirror);
    if (!change.cause.empty()) {
      fail(Code::unavailable, "The table '{}' has changed, as {}", tables[slot].shown, change.cause);
    }
    position.tables[slot].layout = std::move(change.fingerprint);
  }
}

}  // namespace tablecast::connect::postgres
