// Authentication, authorization and auditing of requests: who sent one, whether they may, and the audit log's entry for
// it.
#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "access/control.h"
#include "api/http/router.h"

namespace tablecast::api {

// Thread-safe.
class Gate {
 public:
  // `is_secure` says that clients come over TLS, whoever ends it. Cookies do not tell ports apart, so theirs is named
  // after the data folder.
  Gate(access::Control& control, const FolderId& folder, bool is_secure);

  access::Control& control() const { return control_; }

  // From memory alone. Throws `unauthenticated`, or `forbidden` for a cookie that another site may have had sent.
  std::shared_ptr<const access::Caller> identify(const Request& request) const;
  // Throws unless the caller's token still works, and still has this access.
  void confirm(const access::Caller& caller, Access access, std::string_view project) const;
  // Records changes and refusals. Reads and writes of data are too many.
  void record(const Request& request, Access access, const Response& response) const;

  // For Set-Cookie. No lifetime removes the cookie.
  std::string cookie(std::string_view value, std::chrono::seconds lifetime) const;

 private:
  std::string cookie_of(const Request& request) const;

  access::Control& control_;
  const bool is_secure_;
  const std::string cookie_name_;
};

}  // namespace tablecast::api
