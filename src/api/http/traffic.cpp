#include "api/http/traffic.h"

#include "base/log_records.h"
#include "base/text.h"

namespace tablecast::api {

void Traffic::admit(const Router::Route& route) const {
  if (!is_draining_ || route.path.at(1) == "healthz" || route.path.at(1) == "metrics") return;
  fail(Code::unavailable, "The server is stopping. Nothing was done; try again when it is back");
}

void Traffic::record(std::shared_ptr<InFlight> in_flight, const Router::Route* route, const Request& request,
                     Response& response) {
  Lock lock(mutex_);
  Tally& tally = tallies_[route];
  ++tally.statuses[response.status];
  const double seconds = tally.durations.add_since(in_flight->began);
  lock.unlock();
  if (is_logged(LogLevel::debug)) {
    log_record(LogLevel::debug, "A request was answered",
               {{"method", request.method},
                {"path", request.logged_path()},
                {"status", std::to_string(response.status)},
                {"seconds", formatted("{:.6f}", seconds)}});
  }
  if (response.more)
    response.more = [in_flight = std::move(in_flight), more = std::move(response.more)] { return more(); };
}

void Traffic::add_metrics(operations::Exposition& out) const {
  Lock lock(mutex_);
  const auto tallies = tallies_;
  lock.unlock();
  for (const auto& [route, tally] : tallies) {
    const auto name = route == nullptr ? "none" : route->method + " " + join(route->path, "/");
    for (const auto& [status, count] : tally.statuses) {
      out.counter("tablecast_http_requests_total", "Requests that were answered",
                  {{"route", name}, {"status", std::to_string(status)}}, static_cast<double>(count));
    }
    out.histogram("tablecast_http_request_duration_seconds", "Until the reply began", {{"route", name}},
                  tally.durations);
  }
  out.gauge("tablecast_http_open_requests", "Requests in progress", {}, open_);
}

}  // namespace tablecast::api
