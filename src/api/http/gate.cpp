#include "api/http/gate.h"

#include "base/text.h"

namespace tablecast::api {

Gate::Gate(access::Control& control, const FolderId& folder, bool is_secure)
    : control_(control),
      is_secure_(is_secure),
      cookie_name_(formatted("{}tablecast_{}", is_secure ? "__Host-" : "", folder.text.substr(0, 8))) {}

std::shared_ptr<const access::Caller> Gate::identify(const Request& request) const {
  if (request.is_local) return control_.keyring.owner();
  constexpr std::string_view scheme = "bearer ";
  std::string token;
  // Another scheme may be for a proxy in front.
  if (const auto header = request.header("Authorization"); header && to_lower(*header).starts_with(scheme)) {
    token = trim(std::string_view(*header).substr(scheme.size()));
  } else {
    token = cookie_of(request);
    // A page from another port is the same site, so SameSite lets it through. It cannot add a header.
    if (!token.empty() && request.header("X-Tablecast-Console") != "1") {
      fail(Code::forbidden, "A request with a cookie must have the header X-Tablecast-Console: 1");
    }
  }
  auto caller = control_.keyring.find(token);
  if (!caller) fail(Code::unauthenticated, "The bearer token is missing, wrong, expired or revoked");
  return caller;
}

void Gate::confirm(const access::Caller& caller, Access access, std::string_view project) const {
  const auto current = control_.keyring.current(caller);
  if (!current) fail(Code::unauthenticated, "The token has expired or been revoked");
  current->require(access, project);
}

void Gate::record(const Request& request, Access access, const Response& response) const {
  const bool is_about_data = access == Access::member || access == Access::read || access == Access::write_data;
  const bool is_change = request.method != "GET" && !is_about_data;
  if (!request.caller || (!is_change && response.status != http_status(Code::forbidden))) return;
  control_.audit.record({.user = request.caller->name,
                         .token = request.caller->token,
                         .address = request.address,
                         .action = request.method + " " + request.logged_path(),
                         .project = response.audit_project.value_or(std::string(request.project())),
                         .status = response.status,
                         .detail = response.audit_detail});
}

std::string Gate::cookie(std::string_view value, std::chrono::seconds lifetime) const {
  return formatted("{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict{}", cookie_name_, value, lifetime.count(),
                   is_secure_ ? "; Secure" : "");
}

std::string Gate::cookie_of(const Request& request) const {
  // Several Cookie headers come joined by commas.
  const auto cookies = replace_all(request.header("Cookie").value_or(""), ",", ";");
  for (const auto piece : split(cookies, ";")) {
    const auto pair = trim(piece);
    if (pair.starts_with(cookie_name_ + "=")) return std::string(pair.substr(cookie_name_.size() + 1));
  }
  return "";
}

}  // namespace tablecast::api
