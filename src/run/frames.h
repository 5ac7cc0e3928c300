// The frames that go into a function, and those that come out.
#pragma once

#include <cstddef>
#include <optional>
#include <variant>
#include <vector>

#include "base/files.h"
#include "base/ids.h"
#include "model/scan.h"

namespace tablecast::run {

struct Frame {
  Scan scan;
  std::optional<VersionKey> version;  // If it is one.
};

struct Argument {
  std::vector<std::optional<std::size_t>> frames;  // Indexes of Arguments::frames. Exactly one unless it is a list.
  bool is_list = false;
};

struct Arguments {
  std::vector<Frame> frames;
  std::vector<Argument> values;
};

// An input frame returned untouched, or a file that the function's worker wrote: on this machine, or in the bucket.
using Part = std::variant<std::size_t, Path, Scan>;

struct ResultFrame {
  Scan scan;
  // The same rows as a version that they start with, if any, and the files after it.
  std::optional<VersionKey> parent;
  std::vector<DataFile> added;
};

// Joins parts end to end, and checks each new file's types and values.
ResultFrame concatenate(const std::vector<Part>& parts, const std::vector<Frame>& inputs);

}  // namespace tablecast::run
