#include "connectors/warehouse/commit.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace tablecast::connect::warehouse {

std::string Script::notes() const {
  auto listed = Json::array();
  for (const auto& unit : units) {
    listed.push_back(
        {{"place", unit.place}, {"statements", unit.statements}, {"appends", unit.appends}, {"partial", unit.partial}});
  }
  return to_text({{"ledger", Json::array({ledger->catalog, ledger->schema, ledger->name})},
                  {"id", before.id},
                  {"token", before.token},
                  {"deliveries", before.deliveries},
                  {"writer", before.writer},
                  {"staged", staged},
                  {"units", listed}});
}

Script Script::from_notes(const std::string& notes) {
  const Json json = parse_json(notes);
  const JsonObject object(json);
  Script script{.before = {.id = object.text("id"),
                           .token = object.text("token"),
                           .deliveries = object.optional_integer("deliveries").value_or(0),
                           .writer = object.text("writer")},
                .staged = object.texts("staged")};
  if (const auto parts = object.texts("ledger"); !parts.empty())
    script.ledger = {parts.at(0), parts.at(1), parts.at(2)};
  for (const auto& unit : object.objects("units")) {
    script.units.push_back({unit.text("place"), unit.texts("statements"), unit.flag("appends"), unit.text("partial")});
  }
  return script;
}

void Commit::apply() {
  if (!has_transactions_) {
    // If the rows then fail to land, the table's last sync is one that no server knows, and the next loads in full.
    for (const auto& unit : script_.units) {
      for (const auto& step : unit.syncs) take(step);
    }
    take(ledger_.swap(script_.before.token, row_after(0)));
    return run_statements(0, false);
  }
  for (std::size_t done = 0; done < script_.units.size(); ++done) {
    const auto& unit = script_.units[done];
    std::vector<Step> steps;
    steps.reserve(unit.statements.size() + unit.syncs.size() + 1);
    for (const auto& statement : unit.statements) steps.push_back({statement});
    steps.insert(steps.end(), unit.syncs.begin(), unit.syncs.end());
    steps.push_back(ledger_.swap(done == 0 ? script_.before.token : token_after(done), row_after(done + 1)));
    at_place(unit.place, [&] { warehouse_.transact(steps); });
  }
}

bool Commit::settle(const std::function<void(std::string_view)>& log) {
  const auto unfinished = unfinished_prefix(mark_);
  ledger_.bar(script_.before.id, script_.before.token, has_transactions_ ? unfinished : "");
  const auto token = ledger_.token_to_settle(script_.before.id);
  if (!token.starts_with(unfinished)) return token == mark_.id.text;
  try {
    run_statements(parse_integer(token.substr(unfinished.size())).value(), true);
    return true;
  } catch (const Error& error) {
    if (error.code() != Code::invalid) throw;
    const auto last = ledger_.token_to_settle(script_.before.id);
    if (last.starts_with(unfinished)) throw;
    log(error.what());
    return last == mark_.id.text;
  }
}

std::string Commit::token_after(std::size_t units) const {
  return units == script_.units.size() ? mark_.id.text : formatted("{}/{}", mark_.id.text, units);
}

LedgerRow Commit::row_after(std::size_t units) const {
  LedgerRow row = script_.before;
  row.token = token_after(units);
  if (units > 0) row.partial = script_.units[units - 1].partial;
  if (units < script_.units.size()) return row;
  row.partial.clear();
  row.deliveries = mark_.number;
  return row;
}

void Commit::take(const Step& step) {
  if (warehouse_.execute(step.statement) > 0) return;
  fail(Code::unavailable, "The ledger shows that this attempt was given up, or overtaken by another");
}

void Commit::run_statements(std::size_t first, bool is_replay) {
  for (auto done = first; done < script_.units.size(); ++done) {
    const auto& unit = script_.units[done];
    try {
      for (const auto& statement : unit.statements) warehouse_.execute(statement);
    } catch (const Error& error) {
      // That a second try was refused does not show that the first was.
      const bool may_have_appended = is_replay && done == first && unit.appends;
      if (error.code() == Code::invalid && !may_have_appended) ledger_.bar(script_.before.id, token_after(done), "");
      throw error.at(unit.place);
    }
    take(ledger_.swap(token_after(done), row_after(done + 1)));
  }
}

}  // namespace tablecast::connect::warehouse
