#include "store/remote/staging.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/characters.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/json.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/text.h"
#include "net/aws/sts_client.h"
#include "store/parquet/checksum.h"
#include "store/parquet/scan_reader.h"
#include "store/remote/bucket.h"

namespace tablecast::store {
namespace {

bool is_plain_path(std::string_view name) {
  return std::ranges::all_of(
      split(name, "/"), [](std::string_view step) { return is_made_of(step, ".-_=") && step != "." && step != ".."; });
}

std::string_view partition_of(std::string_view region) {
  if (region.starts_with("cn-")) return "aws-cn";
  return region.starts_with("us-gov-") ? "aws-us-gov" : "aws";
}

Json allow(const std::vector<std::string>& actions, const std::string& resource) {
  return {{"Effect", "Allow"}, {"Action", actions}, {"Resource", resource}};
}

std::string session_policy(const Bucket& bucket, const std::string& folder) {
  const auto& address = bucket.settings().bucket;
  const auto arn = formatted("arn:{}:s3:::{}", partition_of(address.region), address.name);
  const auto staged = bucket.full_key(folder + "*");
  Json listing = allow({"s3:ListBucket"}, arn);
  listing["Condition"]["StringLike"]["s3:prefix"] = Json::array({staged});
  const Json writing = allow(
      {"s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload", "s3:ListMultipartUploadParts"},
      arn + "/" + staged);
  const Json reading = allow({"s3:GetObject"}, arn + "/" + bucket.full_key(Bucket::key_of_file("*")));
  return to_text({{"Version", "2012-10-17"}, {"Statement", Json::array({reading, writing, listing})}});
}

net::TemporaryCredentials scoped_keys(const Bucket& bucket, const ScopedKeys& keys, const std::string& folder) {
  const auto& address = bucket.settings().bucket;
  net::AwsRole role = keys.role;
  if (role.sts_endpoint.empty()) role.sts_endpoint = address.endpoint;
  const net::RoleSession session{session_policy(bucket, folder), keys.lifetime, Code::invalid};
  net::TemporaryCredentials granted;
  try {
    if (role.arn.empty() && address.endpoint.empty()) fail(Code::invalid, "On AWS that needs 'role_arn'");
    bucket.persist([&] {
      granted = net::assume_role(bucket.client().http(), role, {address.credentials, address.region, "sts"}, session,
                                 bucket.stop());
    });
  } catch (const Error& error) {
    if (error.code() != Code::invalid) throw;
    fail(Code::invalid,
         "STS gave no credentials for the workers. {}. If the service has no STS, set the store's 'worker_credentials' "
         "in settings.yaml to 'own', or to keys that workers may have",
         error.what());
  }
  return granted;
}

WorkerAccess grant_access(const Bucket& bucket, const std::string& folder) {
  const BucketSettings& settings = bucket.settings();
  WorkerAccess access{settings.bucket.region, settings.bucket.endpoint};
  if (const auto* named = std::get_if<net::AwsCredentials>(&settings.worker_keys)) access.credentials = *named;
  if (const auto* keys = std::get_if<ScopedKeys>(&settings.worker_keys)) {
    auto [credentials, expiry] = scoped_keys(bucket, *keys, folder);
    access.credentials = std::move(credentials);
    access.expiry = expiry;
  }
  return access;
}

}  // namespace

Staging StagingArea::open(FilePins& pins, const std::stop_token& stop) {
  const auto folder = formatted("{}{}/", root, random_id());
  const Pin pin = pins.pin({folder});
  Pin discarding(pin.get(), [pin, area = shared_from_this()](const void*) { area->discard(pin->front()); });
  return {bucket_.patient(stop), folder, std::move(discarding)};
}

std::optional<std::string> StagingArea::folder_of(std::string_view key) {
  const auto end = key.find('/', root.size());
  if (!key.starts_with(root) || end == std::string_view::npos) return std::nullopt;
  if (!is_random_id(key.substr(root.size(), end - root.size()))) return std::nullopt;
  return std::string(key.substr(0, end + 1));
}

void StagingArea::discard(std::string folder) {
  constexpr std::size_t most_waiting = 10'000;  // Any more are left to gc.
  const Lock lock(mutex_);
  if (folders_.size() < most_waiting) folders_.push_back(std::move(folder));
  discarded_.notify_one();
}

void StagingArea::empty_folders(const std::stop_token& stop) {
  const Bucket bucket = bucket_.patient(stop);
  Lock lock(mutex_);
  while (discarded_.wait(lock, stop, [this]() REQUIRES(mutex_) { return !folders_.empty(); }) &&
         !stop.stop_requested()) {
    const auto folder = std::move(folders_.front());
    folders_.pop_front();
    lock.unlock();
    try {
      const auto objects = bucket.list(folder);
      const auto remove = [&](std::size_t index) { bucket.client().remove(bucket.full_key(objects[index].key)); };
      in_parallel(objects.size(), remove, parallel_transfers);
    } catch (const std::exception& error) {
      if (!stop.stop_requested()) log_error(formatted("{} is left to gc: {}", bucket.uri(folder), error.what()));
    }
    lock.lock();
  }
}

WorkerAccess Staging::access() const { return grant_access(bucket_, folder_); }

Scan Staging::share(Scan scan) const {
  auto files = files_in(scan);
  std::erase_if(files, [](const DataFile* file) { return file->remote != nullptr; });
  const auto upload = [&](std::size_t index) {
    const auto key = formatted("{}inputs/{}.parquet", folder_, random_id());
    bucket_.persist([&] { bucket_.upload(from_file_uri(files[index]->uri), key); });
    files[index]->uri = bucket_.uri(key);
  };
  in_parallel(files.size(), upload, parallel_transfers);
  return scan;
}

Scan Staging::inspect(const std::string& name, std::int64_t bytes, const std::string& checksum) const {
  if (!is_plain_path(name)) fail(Code::internal, "The worker named a file outside its folder");
  if (!is_checksum(checksum)) fail(Code::internal, "The worker gave a malformed checksum for {}", name);
  std::optional<net::S3Object> object;
  bucket_.persist([&] { object = bucket_.client().find(bucket_.full_key(folder_ + name)); });
  if (!object || object->bytes != bytes) {
    fail(Code::unavailable, "{}{} is not the file of {} that its worker reported", uri(), name, counted(bytes, "byte"));
  }
  return scan_of_file(DataFile{.uri = uri() + name,
                               .bytes = bytes,
                               .checksum = checksum,
                               .remote = std::make_shared<StagedFile>(bucket_, std::move(*object), pin_)});
}

void StagedFile::read(std::int64_t offset, std::span<char> buffer) const {
  bool is_unchanged = true;
  bucket_.persist([&] { is_unchanged = bucket_.read(object_, offset, buffer); });
  if (!is_unchanged) fail_as_changed();
}

std::shared_ptr<const RemoteFile> StagedFile::patient(const std::stop_token& stop) const {
  return std::make_shared<StagedFile>(bucket_.patient(stop), object_, folder_);
}

void StagedFile::copy_to(const std::string& key) const {
  bool is_unchanged = true;
  bucket_.persist([&] { is_unchanged = bucket_.copy(object_, key); });
  if (!is_unchanged) fail_as_changed();
}

// Another attempt may do better, but waiting within this one cannot help.
void StagedFile::fail_as_changed() const {
  fail(Code::unavailable, "s3://{}/{} changed after its worker reported it", bucket_.settings().bucket.name,
       object_.key);
}

}  // namespace tablecast::store
