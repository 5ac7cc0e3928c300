#include "dataset/location/state_table.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "dataset/location/link_pool.h"
#include "db/table_plan.h"
#include "value/convert.h"

namespace tablecast::dataset {

using namespace db;

namespace {

constexpr std::string_view claim_prefix = "table:";

}  // namespace

std::string claim_name(std::string_view table) { return formatted("{}{}", claim_prefix, table); }

std::string text_column(Link& link, const std::string& name, std::size_t key_columns) {
  return column_definition(link.sql(), link.sql().new_column(name, {Family::text}, key_columns));
}

bool StateTable::exists() { return link_.sql().describe({.name = "_tablecast_state"}).has_value(); }

void StateTable::create() {
  link_.run(formatted("CREATE TABLE _tablecast_state ({} NOT NULL, {} NOT NULL, {}, PRIMARY KEY (owner, name)){}",
                      text_column(link_, "owner", 2), text_column(link_, "name", 2), text_column(link_, "value"),
                      link_.sql().dialect().table_options));
}

std::optional<std::string> StateTable::select(std::string_view name, std::string_view locking) {
  std::optional<std::string> found;
  link_.each(formatted("SELECT value FROM _tablecast_state WHERE owner = ? AND name = ?{}", locking),
             {{Text{link_.pool().owner}, Text{name}}}, [&](Row row) { found = to_bytes(row[0]); });
  return found;
}

std::optional<std::string> StateTable::get(std::string_view name) { return select(name, ""); }

std::optional<std::string> StateTable::get_settled(std::string_view name) { return select(name, " FOR UPDATE"); }

void StateTable::set(std::string_view name, std::string_view text) {
  remove(name);
  link_.insert("_tablecast_state (owner, name, value)", 3, {{Text{link_.pool().owner}, Text{name}, Text{text}}});
}

bool StateTable::update(std::string_view name, std::string_view text) {
  return link_.run("UPDATE _tablecast_state SET value = ? WHERE owner = ? AND name = ?",
                   {{Text{text}, Text{link_.pool().owner}, Text{name}}}) == 1;
}

void StateTable::remove(std::string_view name) {
  link_.run("DELETE FROM _tablecast_state WHERE owner = ? AND name = ?", {{Text{link_.pool().owner}, Text{name}}});
}

void StateTable::remove_all() {
  link_.run("DELETE FROM _tablecast_state WHERE owner = ? AND name NOT LIKE ?",
            {{Text{link_.pool().owner}, Text{claim_name("%")}}});
}

std::vector<Claim> StateTable::claims() {
  std::vector<Claim> claims;
  link_.each(R"(SELECT c.name, c.owner, w.owner, c.value FROM _tablecast_state AS c
    LEFT JOIN _tablecast_state AS w ON w.owner = c.owner AND w.name = ? WHERE c.name LIKE ? ORDER BY c.name)",
             {{Text{state::writer}, Text{claim_name("%")}}}, [&](Row row) {
               claims.push_back({.table = std::string(to_bytes(row[0]).substr(claim_prefix.size())),
                                 .owner = std::string(to_bytes(row[1])),
                                 .is_released = row[2].is_null(),
                                 .layout = OutboxLayout::parse(to_bytes(row[3]))});
             });
  return claims;
}

void StateTable::take_claim(std::string_view table, const OutboxLayout& layout) {
  link_.run("DELETE FROM _tablecast_state WHERE name = ?", {{Text{claim_name(table)}}});
  set(claim_name(table), layout.text());
}

std::string StateTable::release_statement(std::string_view owner) {
  return formatted("DELETE FROM _tablecast_state WHERE owner = {} AND name = '{}'", link_.sql().literal(owner),
                   state::writer);
}

OutboxLayout OutboxLayout::parse(std::string_view text) {
  OutboxLayout layout;
  auto entries = split(text, ";");
  entries.pop_back();
  for (const auto entry : entries) {
    const auto words = split(entry, " ");
    layout.properties.push_back(entry.empty() ? Property() : parse_property(std::string(words[0]), words.back()));
  }
  return layout;
}

std::string OutboxLayout::text() const {
  std::string text;
  for (const auto& property : properties) {
    text += property.name.empty() ? ";" : formatted("{} {};", property.name, type_text(property));
  }
  return text;
}

Places OutboxLayout::places(const ObjectSchema& schema) const {
  Places places{0};
  for (const auto& property : schema.properties) {
    const auto found = std::ranges::find(properties, as_optional(property));
    if (found == properties.end()) {
      fail(Code::conflict, "The location has no '{}' in {}. To set it up again, run: tablecast dataset capture --full",
           property.name, schema.name);
    }
    places.push_back(first_property_place + (found - properties.begin()));
  }
  places.insert(places.end(), {1, 2, 3});
  return places;
}

Property as_optional(Property property) {
  property.required = false;
  return property;
}

}  // namespace tablecast::dataset
