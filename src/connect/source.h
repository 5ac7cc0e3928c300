// A source reads from another system when its publisher runs, and gives the rows as Parquet files. It has one slot for
// each of the publisher's parameters.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "connect/connector.h"
#include "model/scan.h"

namespace tablecast::connect {

// What one of a publisher's parameters gets.
struct SourceSlot {
  // Of files in the session's scratch folder, written by store::FileWriter. A frame that the function returns untouched
  // becomes the version as it is.
  std::vector<Scan> frames;
  bool is_list = false;  // Otherwise there is exactly one frame.
};

struct SourceData {
  std::vector<SourceSlot> slots;
  std::string position;  // Commits with the run's versions, and only then. Any bytes.
};

class Source {
 public:
  virtual ~Source() = default;

  virtual std::size_t slots() const = 0;
  // Whether a run gets only what is new, so that a version which nobody reads is lost data.
  virtual bool is_incremental() const = 0;

  // `position` is what the last successful run returned, perhaps under other options or another connection, or empty.
  virtual SourceData read(const Session& session, const std::string& position, const Attributes& attributes) const = 0;
};

}  // namespace tablecast::connect
