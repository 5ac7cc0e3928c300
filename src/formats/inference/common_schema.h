// Gives the tables read from several files one schema, where no value has to change for it.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "model/scan.h"

namespace tablecast::formats {

class CommonSchema {
 public:
  explicit CommonSchema(std::span<const Scan> frames);

  // The columns of one of the frames, in the order in which they first appear in any, and with their widest types.
  // A column whose types have nothing in common, such as dates and numbers, keeps its own.
  Schema of(Schema own) const;

 private:
  struct Shared {
    std::size_t place;
    std::optional<ColumnType> type;
  };
  std::map<std::string, Shared> columns_;
};

}  // namespace tablecast::formats
