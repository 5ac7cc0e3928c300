// The scratch folder, stop token and memory that work on whole frames is given.
#pragma once

#include <cstddef>
#include <stop_token>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "store/parquet/row_hash.h"

namespace tablecast::diff {

using store::Equality;
using store::Hash;
using store::hash_rows;
using store::row_hash_algorithm;

// What a pass over whole frames may use.
struct Workspace {
  const ScratchFolder& scratch;
  std::stop_token stop;
  std::size_t memory_bytes = limits::row_hash_bytes;  // For one frame's row hashes. The rest spill to `scratch`.

  void check_not_stopped() const {
    if (stop.stop_requested()) fail(Code::canceled, "Stopped");
  }
};

}  // namespace tablecast::diff
