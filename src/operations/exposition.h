// Writes metrics in the text format that Prometheus reads.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/scheduling/durations.h"

namespace tablecast::operations {

using Labels = std::vector<std::pair<std::string_view, std::string>>;

// Samples may be added in any order. The first of each name gives its help.
class Exposition {
 public:
  void counter(std::string_view name, std::string_view help, const Labels& labels, double value);
  void gauge(std::string_view name, std::string_view help, const Labels& labels, double value);
  void histogram(std::string_view name, std::string_view help, const Labels& labels,
                 const engine::Durations& durations);

  std::string text() const;

 private:
  std::string& family(std::string_view name, std::string_view type, std::string_view help);

  std::map<std::string, std::string> families_;
};

}  // namespace tablecast::operations
