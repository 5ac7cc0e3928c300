#include "server/store_tasks.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "engine/store_setup.h"
#include "server/settings.h"
#include "store/remote/claim.h"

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

operations::StoredFiles stored_files(const Home& home) {
  if (!exists(home.catalog()) || !store::Claim(home, {}).place_of_files()) return operations::files_in_folder(home);
  const store::Bucket bucket(bucket_of(home), {});
  return {bucket.uri(store::Bucket::key_of_file("")), [bucket](const DataFile& file, const store::ByteTaker& take) {
            if (!bucket.stream(file, take)) fail(Code::not_found, "It is missing");
          }};
}

Json claim_store(const Home& home) {
  const auto claimed = engine::claim_store(home, bucket_of(home));
  return {{"store", claimed.place}, {"moved", claimed.has_moved}, {"missing", claimed.missing}};
}

}  // namespace tablecast::server
