// Decodes the values of one row in the binary log. MySQL calls a row as it was before or after a change its image.
#pragma once

#include <cstdint>
#include <vector>

#include "connectors/cdc/mysql/table_map.h"

namespace tablecast::connect::mysql {

// One whole row of a rows event, with the values that read_query() gives for it.
class RowImage {
 public:
  // The row lasts until the next call, and no longer than the event.
  Row read(ByteReader& in, const std::vector<LogColumn>& columns);
  // How many of its dates, such as 0000-00-00, were read as null.
  std::int64_t impossible_dates() const { return impossible_dates_; }

 private:
  std::vector<Value> values_;
  Arena arena_;
  std::int64_t impossible_dates_ = 0;
};

}  // namespace tablecast::connect::mysql
