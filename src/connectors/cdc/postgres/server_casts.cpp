#include "connectors/cdc/postgres/server_casts.h"

#include <algorithm>

#include "base/text.h"

namespace tablecast::connect::postgres {
namespace {

constexpr std::size_t values_per_query = 500;
constexpr int in_binary = 1;

}  // namespace

void ServerCasts::add(const Relation::Field& field, std::string_view bytes, bool is_binary) {
  casts_.push_back(formatted("${}{}", values_.size() % values_per_query + 1, field.cast));
  values_.emplace_back(bytes);
  types_.push_back(field.sent_as);
  formats_.push_back(is_binary ? in_binary : 0);
}

void ServerCasts::run() {
  results_.clear();
  taken_ = 0;
  for (std::size_t first = 0; first < values_.size(); first += values_per_query) {
    std::vector<std::string> outputs;
    std::vector<const char*> values;
    std::vector<int> lengths;
    for (auto at = first; at < std::min(first + values_per_query, values_.size()); ++at) {
      outputs.push_back(std::move(casts_[at]));
      values.push_back(values_[at].c_str());
      lengths.push_back(static_cast<int>(values_[at].size()));
    }
    results_.push_back(client_.checked(PQexecParams(client_.handle(), ("SELECT " + join(outputs, ", ")).c_str(),
                                                    static_cast<int>(values.size()), &types_[first], values.data(),
                                                    lengths.data(), &formats_[first], in_binary)));
  }
  values_.clear();
  casts_.clear();
  types_.clear();
  formats_.clear();
}

std::string_view ServerCasts::next() {
  const auto* result = results_.at(taken_ / values_per_query).get();
  const auto column = static_cast<int>(taken_++ % values_per_query);
  return {PQgetvalue(result, 0, column), static_cast<std::size_t>(PQgetlength(result, 0, column))};
}

}  // namespace tablecast::connect::postgres
