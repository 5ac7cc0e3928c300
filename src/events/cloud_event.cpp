#include "events/cloud_event.h"

#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/json.h"

namespace tablecast::events {

std::vector<std::pair<std::string, std::string>> cloud_attributes(const StoredEvent& event) {
  const auto source = event.dataset.empty() ? "/plans" : "/datasets/" + event.dataset;
  // `seq` is text because a CloudEvents integer has 32 bits.
  std::vector<std::pair<std::string, std::string>> attributes{
      {"specversion", "1.0"},       {"id", event.id},           {"source", source},
      {"type", event.name},         {"subject", event.subject}, {"time", format_timestamp(event.time)},
      {"datasetid", event.dataset}, {"schema", event.schema},   {"seq", std::to_string(event.seq)}};
  std::erase_if(attributes, [](const auto& attribute) { return attribute.second.empty(); });
  return attributes;
}

std::string cloud_event_text(const StoredEvent& event) {
  std::string text = "{";
  for (const auto& [name, value] : cloud_attributes(event)) text += formatted(R"("{}":{},)", name, to_text(value));
  return text + R"("datacontenttype":"application/json","data":)" + event.body + "}";
}

}  // namespace tablecast::events
