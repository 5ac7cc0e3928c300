// Where an outside system is, and how to log in to it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace tablecast {

struct ConnectionValue {
  std::string text;
  bool secret = false;

  bool operator==(const ConnectionValue&) const = default;
};

// Holds secrets in the clear, so it is never logged, shown or sent to a worker.
struct Connection {
  std::string type;                                            // The connector's name: "mysql:MySQLDest".
  std::map<std::string, ConnectionValue, std::less<>> fields;  // Nested names are dotted: "credentials.user".

  std::optional<std::string> find(std::string_view field) const;
  std::string get(std::string_view field) const;  // Throws `invalid` if it is absent.

  // `text` with every secret of this connection masked.
  std::string redact(std::string_view text) const;

  bool operator==(const Connection&) const = default;
};

constexpr std::string_view masked_secret = "********";

}  // namespace tablecast
