#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/limits.h"
#include "base/text.h"
#include "cli/commands/all.h"
#include "cli/commands/invocation.h"
#include "cli/exit.h"
#include "cli/files/dataset_file.h"
#include "cli/output/terminal.h"

namespace tablecast::cli {
namespace {

constexpr Flag after{"--after", "N", "Start after the event with this seq"};
constexpr Flag follow{"--follow", "", "Keep printing events as they come. JSON is then one object a line", "-f"};
constexpr Flag parked{"--parked", "", "Print the events that the receiver would not take, and why"};
constexpr Flag seq{"--seq", "N", "Only the parked event with this seq"};
constexpr Flag through{"--through", "N", "The seq of the last event to give up on"};
constexpr Flag file{"--file", "FILE", "A topicDef file, which gives its receiver or retention"};
constexpr Flag reset{"--reset", "", "Make it a built-in log again, with the default retention"};

Route topic_route(const Invocation& call) {
  return call.project() / "topics" / call.arguments.get_operand("a topic's name", {flags::name});
}

void list_topics(Invocation& call) {
  print_list(call.format, call.server.get(call.project() / "topics"),
             {"name", "kind", "status", "events", "lag", "parked", "last_error"});
}

void get_topic(Invocation& call) { print_object(call.format, call.server.get(topic_route(call))); }

// Not through Client::get: a value as deep as a request may be is deeper than that inside a page.
Json fetch_page(Invocation& call, const Route& route) {
  std::string text;
  call.server.stream(route, [&](std::string_view bytes) { text += bytes; });
  return parse_json(text, {.bounds_depth = false});
}

void read_topic(Invocation& call) {
  const bool follows = call.arguments.has(follow);
  const bool reads_parked = call.arguments.has(parked);
  if (follows && reads_parked) fail_usage("--follow does not go with --parked");
  Route route = topic_route(call) / (reads_parked ? "parked" : "events");
  if (follows) route = route.with("wait", std::to_string(limits::long_poll_seconds));
  auto cursor = call.arguments.count(after);
  // Where to end, or a busy topic would never let go.
  const auto last = *JsonObject(call.server.get(topic_route(call))).optional_integer("last");

  Columns columns{"seq", "id", "time", "event", "dataset", "body"};
  if (call.format == Format::table) columns = {"seq", "time", "event", "body"};
  if (reads_parked) columns.insert(columns.end() - 1, "reason");
  RowPrinter printer(call.format, columns);
  while (follows || cursor.value_or(0) < last) {
    Json page = fetch_page(call, route.with("after", cursor.transform([](auto n) { return std::to_string(n); })));
    if (page["events"].empty() && !follows) break;
    for (Json& event : page["events"]) {
      if (follows && call.format == Format::json) {
        print_line(to_text(event));
        continue;
      }
      Json row = Json::array();
      for (const auto& column : columns) row.push_back(std::move(event[column]));
      printer.add(row);
    }
    if (follows && !page["events"].empty()) printer.flush();
    cursor = JsonObject(page).optional_integer("next");
  }
  printer.finish();
}

void change_backlog(Invocation& call, std::string_view action, const Json& request, std::string_view outcome) {
  const Json reply = call.server.send("POST", topic_route(call) / action, request);
  print_outcome(call.format, reply,
                formatted("{} {}", outcome, counted(*JsonObject(reply).optional_integer("events"), "event")));
}

void resend(Invocation& call) {
  if (call.arguments.has(seq) && call.arguments.has(after)) fail_usage("Give --seq or --after, not both");
  change_backlog(call, "resend", {{"seq", call.arguments.count(seq)}, {"after", call.arguments.count(after)}},
                 "Resending");
}

void discard(Invocation& call) {
  call.arguments.get(through);
  change_backlog(call, "discard", {{"through", call.arguments.count(through)}}, "Gave up on");
}

Json spec_in(const DefinitionFile& definition) {
  definition.check_envelope(definition.root());
  const YamlNode& kind = definition.required("kind");
  if (kind.text != "topicDef") definition.refuse(kind, "'kind' must be topicDef");
  if (const YamlNode* type = definition.root().find("type")) definition.refuse(*type, "A topicDef has no 'type'");
  return dataset_request(definition).at("spec");
}

void configure(Invocation& call) {
  const auto path = call.arguments.find(file);
  if (path.has_value() == call.arguments.has(reset)) fail_usage("Give either --file or --reset");
  call.server.send("PUT", topic_route(call), {{"spec", path ? spec_in(DefinitionFile(*path)) : Json::object()}});
  get_topic(call);
}

}  // namespace

Group topic_commands() {
  using flags::name;
  return {"topic",
          "Read the events of datasets and failures, and look after their delivery",
          {
              {"list", "", "List the topics, with their lag and last error", "topic list", {}, list_topics},
              {"get", "NAME", "Show how a topic stands", "topic get audit", {name}, get_topic},
              {"read",
               "NAME",
               "Print a topic's events, oldest first",
               "topic read audit --after 100 --follow",
               {name, after, follow, parked},
               read_topic},
              {"resend",
               "NAME",
               "Send the parked events again, or all after a seq, and retry at once",
               "topic resend billing",
               {name, seq, after},
               resend},
              {"discard",
               "NAME",
               "Give up on delivering the parked and waiting events up to a seq",
               "topic discard billing --through 42",
               {name, through},
               discard},
              {"configure",
               "NAME",
               "Say where the project's failures are sent",
               "topic configure _failures --file alerts.yaml",
               {name, file, reset},
               configure},
          }};
}

}  // namespace tablecast::cli
