// The frames that go into a function, and those that come out.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/enum_names.h"
#include "base/files.h"
#include "base/ids.h"
#include "model/scan.h"

namespace tablecast::versions {

// Rows inside a worker's message: an Arrow stream. See small_frames.h.
struct SentFrame {
  std::string base64;
};

struct Frame {
  Scan scan;
  std::optional<VersionKey> version;      // If it is one.
  std::string sum_of_rows;                // If that came at no cost.
  std::shared_ptr<const SentFrame> sent;  // The same rows, if they are at hand.
  // For a worker, in place of deletions with no keys: their places among the rows of all the scan's files, in order.
  std::vector<std::int64_t> deleted_rows;
};

struct Argument {
  std::vector<std::optional<std::size_t>> frames;  // Indexes of Arguments::frames. Exactly one unless it is a list.
  bool is_list = false;
};

struct Arguments {
  std::vector<Frame> frames;
  std::vector<Argument> values;
};

// An input frame returned untouched; a file that the function's worker wrote, on this machine or in the bucket; or rows
// that it sent.
using Part = std::variant<std::size_t, Path, Scan, SentFrame>;

// What a result's rows are to the table.
struct Usage {
  enum class Kind { whole, append, upsert, apply_changes };
  static constexpr EnumNames<Kind, 4> kinds{"kind of result", {"whole", "append", "upsert", "apply_changes"}};

  Kind kind = Kind::whole;
  std::string op_column;
};

struct ResultFrame {
  Scan scan;
  // The same rows as a version that they start with, if any, and the files after it.
  std::optional<VersionKey> parent;
  std::vector<DataFile> added;
  std::string sum_of_rows;  // If that came at no cost.
};

// Joins parts end to end, and checks each new file's types and values. `write` makes a file of sent rows.
ResultFrame concatenate(const std::vector<Part>& parts, const std::vector<Frame>& inputs,
                        const std::function<Frame(const SentFrame&)>& write);

}  // namespace tablecast::versions
