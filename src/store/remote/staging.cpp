#include "store/remote/staging.h"

#include <algorithm>

#include "base/characters.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/parallel.h"
#include "base/text.h"
#include "store/parquet/checksum.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::store {
namespace {

bool is_plain_path(std::string_view name) {
  return std::ranges::all_of(
      split(name, "/"), [](std::string_view step) { return is_made_of(step, ".-_=") && step != "." && step != ".."; });
}

}  // namespace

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
