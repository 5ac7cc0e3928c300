// A batch of a stream: whole transactions of a source, which one run takes and commits together with their position.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"
#include "diff/row_guard.h"
#include "run/stream/change_spool.h"

namespace tablecast::run {

// What commits as a stream's source position. The id tells apart batches that leave the feed at the same place.
struct StreamPosition {
  std::string batch;
  std::string feed;

  // Anything else, such as what a batch publisher left, is no position.
  static StreamPosition parse(std::string_view text) {
    const auto id = text.substr(0, text.find(' '));
    if (id == text || !is_random_id(id)) return {};
    return {std::string(id), std::string(text.substr(id.size() + 1))};
  }
  std::string text() const { return batch + " " + feed; }
};

// One for each slot of a mirror, as they stood after one batch. Only a stream's one running attempt uses them.
struct RowGuards {
  std::string batch;
  std::vector<std::unique_ptr<diff::RowGuard>> slots;
};

struct StreamBatch {
  connect::FeedShape shape = connect::FeedShape::changes;
  std::string previous_batch;
  StreamPosition end;
  std::vector<SlotChanges> slots;
  std::shared_ptr<const ChangeSpool> files;
  std::shared_ptr<RowGuards> guards;
};

}  // namespace tablecast::run
