// A topic, as a dataset file names it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

namespace tablecast::events {

// It may hold secrets, so only its name is ever logged or shown.
struct TopicDefinition {
  std::string name;  // Unique in a project. An outside topic with no `id` gets one from its address.
  bool operator==(const TopicDefinition&) const = default;
};

// The fields that parse_topic reads, for the caller's allow_only.
std::vector<std::string> topic_fields();
// Reads those fields of `owner`, which is a dataset's `notifications` or `subscriptions`, or one rule. Nothing if it
// names no topic. No I/O.
std::optional<TopicDefinition> parse_topic(const JsonObject& owner);
// One for each name. Throws `invalid` if two of the same name disagree.
std::vector<TopicDefinition> merge_topics(const std::vector<TopicDefinition>& topics);

}  // namespace tablecast::events
