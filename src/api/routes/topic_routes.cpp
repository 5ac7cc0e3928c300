
#include <algorithm>
#include <semaphore>

#include <nlohmann/json.hpp>

#include "api/routes/routes.h"
#include "base/limits.h"
#include "base/text.h"

namespace tablecast::api {
namespace {

using namespace std::chrono_literals;
using Places = std::counting_semaphore<limits::topic_listeners>;

constexpr auto keep_alive_interval = 15s;

// A request under /topics, with what all such requests share.
struct Call {
  events::Topics& topics;
  const std::shared_ptr<Places>& places;
  const Request& request;
  ProjectKey project;

  events::TopicName topic() const { return {project, request.segment("topic")}; }
};

// A client that waits for events. Each holds one of the server's threads, so their number is capped.
class Waiter {
 public:
  explicit Waiter(const Call& call)
      : topics_(call.topics), topic_(call.topic()), is_abandoned_(call.request.is_abandoned), places_(call.places) {
    if (!places_->try_acquire()) {
      fail(Code::unavailable, "{} clients are already waiting for events. Try again later, or read without waiting",
           limits::topic_listeners);
    }
  }
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() { places_->release(); }

  // Empty if no event came in time, or the client has gone.
  std::vector<events::StoredEvent> next(std::optional<std::int64_t> after, std::int64_t limit,
                                        std::chrono::seconds patience) const {
    // Taken before the read, so that an event that comes between the two is not waited for.
    const auto seen = after ? *after : topics_.report(topic_).last;
    auto page = topics_.read(topic_, after, limit);
    for (; page.empty() && patience > 0s && !has_gone(); --patience) {
      if (topics_.wait(topic_, seen, 1s)) return topics_.read(topic_, seen, limit);
    }
    return page;
  }

  bool has_gone() const { return is_abandoned_(); }

 private:
  events::Topics& topics_;
  events::TopicName topic_;
  std::function<bool()> is_abandoned_;
  std::shared_ptr<Places> places_;
};

Json report_json(const events::TopicReport& report) {
  const auto& health = report.health;
  return {{"name", report.name},
          {"kind", report.kind},
          {"status", events::topic_statuses.name(health.status)},
          {"retention", report.retention},
          {"events", report.last - report.dropped},
          {"last", report.last},
          {"delivered", report.delivered},
          {"lag", report.delivered.transform([&](std::int64_t seq) { return report.last - seq; })},
          {"waiting_since", report.waiting_since.transform(format_timestamp)},
          {"parked", report.parked},
          {"last_error", health.last_error},
          {"last_error_at", health.last_error_at.transform(format_timestamp)},
          {"next_attempt", health.next_attempt.transform(format_timestamp)}};
}

// On one line. The body is passed on unparsed, so that its numbers keep every digit.
std::string event_text(const events::StoredEvent& event, std::string_view more_fields = "") {
  auto text =
      formatted(R"({{"seq":{},"id":"{}","time":"{}","event":{},"dataset":{},{}"body":{}}})", event.seq, event.id,
                format_timestamp(event.time), to_text(event.name), to_text(event.dataset), more_fields, event.body);
  std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  return text;
}

Response page_of(const std::vector<std::string>& events, std::optional<std::int64_t> next) {
  return {"application/json", formatted(R"({{"events":[{}],"next":{}}})", join(events, ","), to_text(next)), nullptr};
}

std::int64_t limit_of(const Request& request) {
  const auto limit = request.count("limit").value_or(limits::page_events);
  if (limit < 1 || limit > limits::page_events)
    fail(Code::invalid, "'limit' must be from 1 to {}", limits::page_events);
  return limit;
}

Response read_events(const Call& call) {
  const auto after = call.request.count("after");
  const auto limit = limit_of(call.request);
  const std::chrono::seconds patience(
      std::min<std::int64_t>(call.request.count("wait").value_or(0), limits::long_poll_seconds));
  auto page = call.topics.read(call.topic(), after, limit);
  if (page.empty() && patience > 0s) page = Waiter(call).next(after, limit, patience);
  std::vector<std::string> texts;
  for (const auto& event : page) texts.push_back(event_text(event));
  return page_of(texts, page.empty() ? after : page.back().seq);
}

Response read_parked(const Call& call) {
  const auto after = call.request.count("after");
  const auto page = call.topics.parked(call.topic(), after.value_or(0), limit_of(call.request));
  std::vector<std::string> texts;
  for (const auto& event : page)
    texts.push_back(event_text(event, formatted(R"("reason":{},)", to_text(event.reason))));
  return page_of(texts, page.empty() ? after : page.back().seq);
}

// A browser that reconnects sends the first URL again, so the header wins.
std::optional<std::int64_t> stream_start(const Request& request) {
  const auto header = request.header("last-event-id");
  if (!header) return request.count("after");
  const auto seq = parse_integer(*header);
  if (!seq || *seq < 0) fail(Code::invalid, "Last-Event-ID must be an event's seq");
  return seq;
}

Response stream_events(const Call& call) {
  auto after = stream_start(call.request);
  call.topics.read(call.topic(), after, 1);  // So that an unknown topic or a stale cursor gets a status of its own.
  auto more = [waiter = std::make_shared<Waiter>(call), after]() mutable -> std::optional<std::string> {
    if (!waiter || waiter->has_gone()) return std::nullopt;
    std::string text;
    try {
      for (const auto& event : waiter->next(after, limits::page_events, keep_alive_interval)) {
        text += formatted("id: {}\ndata: {}\n\n", event.seq, event_text(event));
        after = event.seq;
      }
    } catch (const Error& error) {
      waiter.reset();
      return formatted("event: error\ndata: {}\n\n", Response(error).body);
    }
    return text.empty() ? ": keep-alive\n\n" : text;
  };
  return {"text/event-stream", ": open\n\n", std::move(more)};
}

Response resend(const Call& call) {
  const Json body = call.request.json({"seq", "after"});
  const auto seq = count_field(JsonObject(body), "seq");
  const auto after = count_field(JsonObject(body), "after");
  if (seq && after) fail(Code::invalid, "Give 'seq' or 'after', not both");
  return Json{{"events",
               after ? call.topics.resend_after(call.topic(), *after) : call.topics.resend_parked(call.topic(), seq)}};
}

Response discard(const Call& call) {
  const auto through = count_field(JsonObject(call.request.json({"through"})), "through");
  if (!through) fail(Code::invalid, "'through' is required");
  return Json{{"events", call.topics.discard(call.topic(), *through)}};
}

Response list_topics(const Call& call) {
  Json list = Json::array();
  for (const auto& report : call.topics.list(call.project)) list.push_back(report_json(report));
  return list;
}

}  // namespace

void add_topic_routes(Router& router, const engine::TopologySource& topologies, events::Topics& topics) {
  const auto places = std::make_shared<Places>(limits::topic_listeners);
  const auto add = [&](std::string_view route, Access access, Response (*handler)(const Call&)) {
    router.add(replace_all(route, " ", " /api/v1/projects/{project}"), access,
               [&topologies, &topics, places, handler](const Request& request) {
                 // Not the Scope itself: a long wait must not keep old definitions alive.
                 const ProjectKey project = Scope(topologies, request).project;
                 return handler({topics, places, request, project});
               });
  };
  add("GET /topics", Access::member, list_topics);
  add("GET /topics/{topic}", Access::member,
      [](const Call& call) -> Response { return report_json(call.topics.report(call.topic())); });
  add("GET /topics/{topic}/events?after&limit&wait", Access::member, read_events);
  add("GET /topics/{topic}/stream?after", Access::member, stream_events);
  add("GET /topics/{topic}/parked?after&limit", Access::member, read_parked);
  add("POST /topics/{topic}/resend", Access::develop, resend);
  add("POST /topics/{topic}/discard", Access::develop, discard);
}

}  // namespace tablecast::api
