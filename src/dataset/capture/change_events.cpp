#include "dataset/capture/change_events.h"

#include <array>
#include <utility>

#include <nlohmann/json.hpp>

#include "dataset/schema/object_json.h"

namespace tablecast::dataset {
namespace {

using connect::Change;
using connect::ChangeOp;
using connect::sql::Row;

constexpr std::array notification_names{"ObjectCreatedEvent", "ObjectUpdatedEvent", "ObjectDeletedEvent",
                                        "SchemaTruncatedEvent"};

events::WritePath path_of(const Change& change) {
  if (change.transaction == made_by_api) return events::WritePath::unitary;
  return change.transaction == made_in_bulk ? events::WritePath::bulk : events::WritePath::direct_sql;
}

std::string_view id_of(Row object) { return std::get<connect::sql::Text>(object.front()).text; }

struct Recipients {
  const std::string* notification_topic = nullptr;
  std::vector<const Rule*> rules;
};

// A truncation deletes objects that it does not show, so no filter can judge it.
Recipients recipients_of(const Change& change, const DatasetDefinition& definition) {
  const auto audience = events::audience_of(path_of(change), definition.routing);
  Recipients recipients;
  if (audience.notifications && definition.notification_topic)
    recipients.notification_topic = &*definition.notification_topic;
  if (!audience.subscriptions) return recipients;
  const bool truncates = change.op == ChangeOp::truncate;
  for (const Rule& rule : definition.rules) {
    const auto schema = rule.schemas.find(change.slot);
    if (schema == rule.schemas.end() || !rule.operations.contains(truncates ? ChangeOp::remove : change.op)) continue;
    const auto& filter = schema->second;
    if (truncates || !filter || filter->matches(change.before, change.after)) recipients.rules.push_back(&rule);
  }
  return recipients;
}

void add_truncation(const Recipients& recipients, events::Event event, std::vector<events::AddressedEvent>& events) {
  std::set<std::string> topics;
  if (recipients.notification_topic != nullptr) topics.insert(*recipients.notification_topic);
  for (const Rule* rule : recipients.rules) topics.insert(rule->topic);
  event.body = formatted(R"({{"schema":"{}"}})", event.schema);
  for (const auto& topic : topics) events.push_back({topic, event});
}

}  // namespace

void add_events(const Change& change, const std::string& dataset, const DatasetDefinition& definition,
                std::vector<events::AddressedEvent>& events) {
  if (change.op == ChangeOp::update && id_of(change.before) != id_of(change.after)) {
    add_events({change.slot, ChangeOp::remove, change.before, {}, change.transaction}, dataset, definition, events);
    add_events({change.slot, ChangeOp::insert, {}, change.after, change.transaction}, dataset, definition, events);
    return;
  }
  const auto recipients = recipients_of(change, definition);
  if (recipients.notification_topic == nullptr && recipients.rules.empty()) return;
  const ObjectSchema& schema = definition.schemas.at(change.slot);
  events::Event event{notification_names.at(std::to_underlying(change.op)), dataset, schema.name};
  if (change.op == ChangeOp::truncate) return add_truncation(recipients, std::move(event), events);

  event.subject = id_of(change.after.empty() ? change.before : change.after);
  const Json before = change.before.empty() ? Json() : object_json(schema, change.before);
  const Json after = change.after.empty() ? Json() : object_json(schema, change.after);
  // Bodies are put together as text, so that the objects are written once however many hear of them.
  const auto objects =
      formatted(R"("id":{},"before":{},"after":{})", to_text(event.subject), to_text(before), to_text(after));
  if (recipients.notification_topic != nullptr) {
    const auto version = to_text(before.is_null() ? Json() : before.at("version"));
    event.body = formatted(R"({{"schema":"{}",{},"version":{}}})", schema.name, objects, version);
    events.push_back({*recipients.notification_topic, event});
  }
  event.name = "subscription";
  for (const Rule* rule : recipients.rules) {
    event.body = formatted(R"({{"schema":"{}","operation":"{}",{},"context":{}}})", schema.name,
                           operation_name(change.op), objects, rule->context);
    events.push_back({rule->topic, event});
  }
}

}  // namespace tablecast::dataset
