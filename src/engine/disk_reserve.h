// The free space that the server leaves on its data folder's disk. Below it, no new data comes in, so that reads,
// deliveries, retention and gc still have room.
#pragma once

#include <optional>

#include "model/home.h"

namespace tablecast::engine {

struct DiskSpace {
  std::int64_t size = 0;
  std::int64_t free = 0;
  std::int64_t reserve = 0;

  bool is_low() const { return free < reserve; }
};

// Thread-safe.
class DiskReserve {
 public:
  DiskReserve(const Home& home, std::optional<std::int64_t> bytes);

  DiskSpace space() const;
  // If the disk is low: what to tell a person whose work waits for that.
  std::optional<std::string> shortage() const;
  // Throws `unavailable` if it is.
  void check() const;

  // Others may fill the disk to its last byte. So a file of no use lies in the scratch folder, which a start empties
  // before it writes anything. This removes it while the disk is low, and puts it back afterwards.
  void tend_ballast() const;

 private:
  const Home home_;
  const std::optional<std::int64_t> bytes_;
};

}  // namespace tablecast::engine
