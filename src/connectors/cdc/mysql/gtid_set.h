// Which transactions have been seen, by their global ids. Unlike a file and an offset, these outlast a failover.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace tablecast::connect::mysql {

struct Gtid {
  std::string source;  // MySQL's "uuid" or "uuid:tag", or MariaDB's server id.
  std::uint64_t number = 0;
  std::optional<std::uint64_t> domain;  // MariaDB's.

  std::string text() const;
};

// Sixteen bytes in the usual groups.
std::string uuid_text(std::string_view bytes);

// MySQL lists every transaction. MariaDB names the last of each domain, which stands for those before it.
class GtidSet {
 public:
  // As either server prints one. Throws `invalid`.
  static GtidSet parse(std::string_view text);
  std::string text() const;
  // As COM_BINLOG_DUMP_GTID takes it.
  std::string encoded() const;

  bool empty() const { return sources_.empty() && domains_.empty(); }
  bool contains(const Gtid& gtid) const;
  bool contains(const GtidSet& other) const;
  // Unlike contains(), it does not count on MariaDB's numbers rising, which they need not.
  bool lists(const Gtid& gtid) const;
  bool lists(const GtidSet& other) const;
  void add(const Gtid& gtid);
  // Goes back by the last transaction of a source, if it can.
  std::optional<Gtid> take_last(const std::string& source);

 private:
  using Ranges = std::map<std::uint64_t, std::uint64_t>;  // First to last. They neither overlap nor touch.

  void add_range(const std::string& source, std::uint64_t first, std::uint64_t last);
  bool contains_range(const std::string& source, std::uint64_t first, std::uint64_t last) const;

  std::map<std::string, Ranges> sources_;
  std::map<std::uint64_t, Gtid> domains_;
};

}  // namespace tablecast::connect::mysql
