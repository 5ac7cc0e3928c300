#include "server/store_tasks.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "engine/store_setup.h"
#include "server/settings.h"

namespace tablecast::server {
namespace {

store::BucketSettings bucket_of(const Home& home) {
  if (!exists(home.catalog())) fail(Code::not_found, "{} has no catalog", home.root.string());
  auto bucket = read_settings(home).store;
  if (!bucket) fail(Code::invalid, "{} has no 'store'. Name the bucket there first", home.settings().string());
  return std::move(*bucket);
}

}  // namespace

Json move_store(const Home& home) {
  const auto moved = engine::move_store(home, bucket_of(home));
  return {{"store", moved.place}, {"files", moved.files}, {"bytes", moved.bytes}, {"uploaded", moved.uploaded}};
}

Json claim_store(const Home& home) {
  const auto claimed = engine::claim_store(home, bucket_of(home));
  return {{"store", claimed.place}, {"moved", claimed.has_moved}, {"missing", claimed.missing}};
}

}  // namespace tablecast::server
