// What an incremental file source has read: its position.
//
// It lists the files themselves. A newest modification time would be smaller, but would miss a file that arrives late
// with an older time, as copies and uploads do.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connect/file/storage.h"
#include "model/schema.h"

namespace tablecast::connect {

using SheetOf = std::function<std::string(const std::string& path)>;

class SlotHistory {
 public:
  // Whether `file` was read in this very revision. If not, its content decides.
  bool knows(const StoredFile& file) const;
  // Notes `file`, whose bytes are at `content`. Returns whether they differ from those last read under its name.
  bool note(const Session& session, const StoredFile& file, const Path& content);
  // Forgets files that are gone, but only once there are too many: one that comes back is not new.
  void prune(std::span<const StoredFile> present);

  std::optional<Schema> last_schema;

 private:
  friend std::vector<SlotHistory> parse_position(const std::string& position, std::span<const std::string> paths,
                                                 const SheetOf& sheet_of);
  friend std::string to_position(std::span<const SlotHistory> slots, std::span<const std::string> paths);

  struct Seen {
    std::string revision;
    std::string checksum;
  };
  std::map<std::string, Seen> files_;
};

// One history for each of `paths`. A path that is new takes over the files of those that are gone and named its sheet,
// so that editing a pattern reads nothing twice.
std::vector<SlotHistory> parse_position(const std::string& position, std::span<const std::string> paths,
                                        const SheetOf& sheet_of);
std::string to_position(std::span<const SlotHistory> slots, std::span<const std::string> paths);

}  // namespace tablecast::connect
