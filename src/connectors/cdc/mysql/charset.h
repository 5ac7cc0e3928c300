// Converts text in the binary log to UTF-8. The log holds it in each column's own character set. The server is asked to
// convert it, as it does for a snapshot: no other converter knows all its sets, or agrees with it on the rest.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "db/session.h"

namespace tablecast::connect::mysql {

// Runs a small query on the source.
using Ask = std::function<db::TextRows(const std::string& query)>;

class Charset {
 public:
  Charset(const Ask& ask, std::uint64_t collation);

  bool is_binary() const { return name_ == "binary"; }
  std::string_view to_utf8(std::string_view text, Arena& arena);

 private:
  std::string convert(std::string_view text) const;

  const Ask& ask_;
  std::string name_;
  bool is_one_byte_ = false;
  std::array<std::optional<std::string>, 256> characters_;  // Of a one-byte set, as they are met.
};

class Charsets {
 public:
  explicit Charsets(Ask ask) : ask_(std::move(ask)) {}
  Charsets(const Charsets&) = delete;
  Charsets& operator=(const Charsets&) = delete;

  Charset& of(std::uint64_t collation) { return known_.try_emplace(collation, ask_, collation).first->second; }

 private:
  Ask ask_;
  std::map<std::uint64_t, Charset> known_;
};

}  // namespace tablecast::connect::mysql
