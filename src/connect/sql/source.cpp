#include "connect/sql/source.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "connect/source.h"
#include "connect/sql/frame_sink.h"
#include "connect/sql/named_query.h"
#include "connect/sql/value_text.h"
#include "store/column_types.h"

namespace tablecast::connect::sql {
namespace {

struct Query {
  std::string place;  // For error messages.
  NamedQuery text;
  Overrides overrides;
};

Overrides parse_overrides(const Json& json) {
  Overrides overrides;
  if (json.is_null()) return overrides;
  const JsonObject types(json);
  for (const auto& name : types.names()) {
    store::arrow_type(overrides[name] = column_type_from_json(types.object(name)));
  }
  return overrides;
}

void refuse_unused(const Overrides& overrides, std::span<const SourceSlot> slots) {
  std::vector<std::string> names;
  for (const auto& slot : slots) {
    for (const auto& column : slot.frames.front().schema) names.push_back(column.name);
  }
  for (const auto& [name, type] : overrides) {
    if (std::ranges::contains(names, name)) continue;
    fail(Code::invalid, "'schema_overrides' names '{}', but the result has no such column{}", name,
         suggestion(name, names));
  }
}

class SqlSource final : public Source {
 public:
  SqlSource(Driver driver, const JsonObject& options)
      : driver_(std::move(driver)), one_snapshot_(options.flag("transactional", true)) {
    options.allow_only({"queries", "transactional", "schema_overrides", "initial_values"});
    for (const auto& text : options.texts("queries")) {
      auto place = formatted("Query {} ({})", queries_.size() + 1, shown(Text{trim(text)}));
      auto query = at_place(place, [&] { return NamedQuery::parse(text, driver_.dialect.syntax); });
      queries_.push_back({std::move(place), std::move(query)});
    }
    if (queries_.empty()) fail(Code::invalid, "'queries' must hold at least one query");
    if (options.has("schema_overrides")) {
      at_place("'schema_overrides'", [&] { read_overrides(options.value("schema_overrides")); });
    }
    if (const auto values = options.optional_object("initial_values")) read_initial_values(values->json());
  }

  std::size_t slots() const override { return queries_.size(); }
  bool is_incremental() const override {
    return std::ranges::any_of(queries_, [](const Query& query) { return !query.text.names.empty(); });
  }

  SourceData read(const Session& session, const std::string& /*position*/,
                  const Attributes& attributes) const override {
    const auto database = driver_.open(session);
    SourceData data;
    for (const auto& query : queries_) {
      at_place(query.place, [&] {
        Arena arena;
        const auto bound = query.text.bind([&](const std::string& name) { return value_of(name, attributes, arena); });
        if (data.slots.empty() || !one_snapshot_) database->execute(std::string(driver_.dialect.begin_snapshot));
        FrameSink sink(session, query.overrides);
        database->read(bound, sink);
        data.slots.push_back({.frames = {sink.finish()}});
        if (!one_snapshot_) database->execute("ROLLBACK");
        if (!overrides_are_shared_) refuse_unused(query.overrides, {&data.slots.back(), 1});
      });
      session.log(formatted("Query {} gave {}", data.slots.size(), counted(data.slots.back().frames[0].rows, "row")));
    }
    if (overrides_are_shared_) refuse_unused(queries_.front().overrides, data.slots);
    return data;
  }

 private:
  void read_overrides(const Json& json) {
    overrides_are_shared_ = !json.is_array();
    if (json.is_array() && json.size() != queries_.size()) {
      fail(Code::invalid, "A list must have one entry for each query: it has {} for {}", json.size(), queries_.size());
    }
    for (std::size_t i = 0; i < queries_.size(); ++i) {
      queries_[i].overrides = parse_overrides(overrides_are_shared_ ? json : json[i]);
    }
  }

  void read_initial_values(const Json& json) {
    for (const auto& [name, value] : json.items()) {
      const auto uses_it = [&](const Query& query) { return std::ranges::contains(query.text.names, name); };
      if (std::ranges::none_of(queries_, uses_it))
        fail(Code::invalid, "'initial_values' has '{0}', but no query has :{0}", name);
      initial_values_[name] = to_text(value);
      Arena arena;
      value_of(name, {}, arena);
    }
  }

  // An attribute that is None counts as unset, as ctx.get_attr cannot tell the two apart.
  Value value_of(const std::string& name, const Attributes& attributes, Arena& arena) const {
    const auto kept = attributes.find(name);
    const auto initial = initial_values_.find(name);
    if (kept == attributes.end() && initial == initial_values_.end()) {
      fail(Code::invalid, ":{0} has no value. Give '{0}' in initial_values", name);
    }
    const bool use_initial = initial != initial_values_.end() && (kept == attributes.end() || kept->second == "null");
    const auto json = parse_json(use_initial ? initial->second : kept->second);
    return at_place(formatted(":{} cannot be bound", name), [&] { return attribute_value(json, arena); });
  }

  Driver driver_;
  bool one_snapshot_;
  std::vector<Query> queries_;
  bool overrides_are_shared_ = false;
  Attributes initial_values_;
};

}  // namespace

Connector as_source(Connector connector, const Driver& driver) {
  connector.check = [driver](const Session& session) { return driver.open(session)->summary(); };
  connector.make_source = [driver](const JsonObject& options) { return std::make_unique<SqlSource>(driver, options); };
  return connector;
}

}  // namespace tablecast::connect::sql
