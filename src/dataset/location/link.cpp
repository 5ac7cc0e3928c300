#include "dataset/location/link.h"

#include "base/encoding.h"
#include "base/log.h"
#include "base/text.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/state_table.h"
#include "dataset/schema/object_value.h"
#include "value/value_text.h"

namespace tablecast::dataset {

using namespace db;

Link::Link(LinkPool& pool, const std::stop_token& own_stop)
    : pool_(pool),
      on_pool_stop_(pool.stop, [this] { stop_.request_stop(); }),
      on_own_stop_(own_stop, [this] { stop_.request_stop(); }),
      session_{pool.settings.connection, pool.scratch, pool.home.root, stop_.get_token(), log_info} {}

const ObjectTable& Link::table(std::size_t slot) {
  if (const auto found = tables_.find(slot); found != tables_.end()) return found->second;
  const auto& schema = pool_.schemas.at(slot);
  ObjectTable table{.slot = slot, .name = {.name = schema.name}, .fields = schema.fields()};
  table.quoted_name = name_in_statements(table.name);
  for (const auto& field : table.fields) {
    table.columns.push_back(column_for(field));
    table.columns.back().nullable = !field.required;
    table.quoted_columns.push_back(sql().quoted(field.name));
  }
  return tables_[slot] = std::move(table);
}

const Places& Link::places(std::size_t slot) {
  if (const auto found = places_.find(slot); found != places_.end()) return found->second;
  const auto& schema = pool_.schemas.at(slot);
  return places_[slot] =
             OutboxLayout::parse(StateTable(*this).get(claim_name(schema.name)).value_or("")).places(schema);
}

void Link::read_objects(std::size_t slot, const std::string& rest, Row values, const RowVisitor& visit) {
  const auto& read = table(slot);
  auto& select = selects_[slot];
  if (select.empty()) {
    select = formatted("SELECT {0}.{1} FROM {0} ", read.quoted_name,
                       join(read.quoted_columns, formatted(", {}.", read.quoted_name)));
  }
  each(select + rest, values, object_visitor(read, visit));
}

RowVisitor Link::object_visitor(const ObjectTable& table, const RowVisitor& visit) {
  return [&table, &visit, arena = Arena(), object = std::vector<Value>(table.fields.size())](Row row) mutable {
    arena.clear();
    try {
      for (std::size_t i = 0; i < object.size(); ++i) object[i] = loaded_value(table.fields[i], row[i], arena);
    } catch (const Error& error) {
      fail(Code::internal, "Row {} of table {} must be mended by SQL: {}", shown(row[0]), table.name.name,
           error.what());
    }
    visit(object);
  };
}

std::string Link::summary() { return pool_.settings.connection.redact(sql().summary()); }

// Several datasets may share a database.
std::string Link::outbox_name() const { return "_tablecast_outbox_" + content_hash(pool_.owner).substr(0, 16); }

bool Link::try_begin_writing() {
  run(std::string(sql().dialect().begin_writing));
  return true;
}

bool Link::become_writer(const std::string& token) { return StateTable(*this).update(state::writer, token); }

std::optional<std::string> Link::last_writer() { return StateTable(*this).get_settled(state::writer); }

std::string Link::nullability_clause(const ObjectTable& table, std::size_t field) {
  return formatted("ALTER COLUMN {} {} NOT NULL", table.quoted_columns[field],
                   table.fields[field].required ? "SET" : "DROP");
}

std::string markers(std::size_t count) {
  std::string text = "?";
  while (--count > 0) text += ", ?";
  return text;
}

}  // namespace tablecast::dataset
