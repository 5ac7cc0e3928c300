#pragma once

#include <string_view>

#include "base/files.h"

namespace tablecast::cli {

// Takes the place of `target` on `publish`, and otherwise leaves no trace, even after Ctrl-C. One may exist at a time.
class PendingFile {
 public:
  explicit PendingFile(const Path& target);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  void append(std::string_view bytes) { write_all(file_, bytes, move_.to); }
  void publish() { publish_files({&move_, 1}); }

 private:
  Move move_;
  Descriptor file_;
};

}  // namespace tablecast::cli
