// Reads a frame, which is stored by column, as rows of values.
#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>

#include "model/scan.h"
#include "value/value.h"

namespace tablecast::db {

// Streams a frame row by row.
class FrameRows {
 public:
  FrameRows(const Scan& scan, std::stop_token stop);
  ~FrameRows();

  // Empty at the end. The row is valid until the next call, which also clears the arena.
  Row next();
  std::int64_t number() const { return number_; }  // Of the current row, from 1.
  Arena& arena() { return arena_; }

 private:
  struct State;
  std::unique_ptr<State> state_;
  Arena arena_;
  std::int64_t number_ = 0;
};

}  // namespace tablecast::db
