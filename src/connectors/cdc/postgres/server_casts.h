// Has the server cast values whose binary form only it can read, as a snapshot's query does. Many go in one round trip.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/cdc/postgres/relation.h"

namespace tablecast::connect::postgres {

class ServerCasts {
 public:
  explicit ServerCasts(FeedClient& client) : client_(client) {}

  void add(const Relation::Field& field, std::string_view bytes, bool is_binary);
  // Casts all that was added since the last call.
  void run();
  // Its results in order, in binary. They are valid until the next run().
  std::string_view next();

 private:
  FeedClient& client_;
  std::vector<std::string> values_;
  std::vector<std::string> casts_;
  std::vector<Oid> types_;
  std::vector<int> formats_;
  std::vector<Result> results_;
  std::size_t taken_ = 0;
};

}  // namespace tablecast::connect::postgres
