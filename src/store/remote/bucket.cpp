#include "store/remote/bucket.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/retry.h"

namespace tablecast::store {
namespace {

using namespace std::chrono_literals;

constexpr auto brief_patience = 2s;  // LIMIT

}  // namespace

Bucket::Bucket(const BucketSettings& settings, const std::stop_token& stop)
    : settings_(std::make_shared<const BucketSettings>(settings)),
      client_(settings.bucket, stop),
      patience_(std::min(settings.patience, brief_patience)) {}

Bucket Bucket::patient(const std::stop_token& stop) const {
  Bucket bucket = *this;
  bucket.client_ = client_.with(stop);
  bucket.patience_ = settings_->patience;
  return bucket;
}

void Bucket::persist(const std::function<void()>& work) const {
  try {
    Retry({.first = 50ms, .longest = 2s, .growth = 1.5, .patience = patience_}, stop()).run(work);
  } catch (const Error& error) {
    if (!error.is_passing()) throw;
    throw error.at(formatted("The store {}", uri()));
  }
}

std::string Bucket::uri(std::string_view key) const {
  return formatted("s3://{}/{}", settings_->bucket.name, full_key(key));
}

bool Bucket::write_in_parts(const std::string& key, const std::function<bool(net::S3Upload&)>& send) const {
  auto upload = client_.begin_upload(full_key(key), "store");
  try {
    if (send(upload)) {
      if (!client_.complete(upload)) fail(Code::unavailable, "The upload of {} was lost", uri(key));
      return true;
    }
  } catch (const Error&) {
    client_.abort(upload);
    throw;
  }
  client_.abort(upload);
  return false;
}

void Bucket::upload(const Path& path, const std::string& key) const {
  if (file_size(path) <= 8 * limits::mebibyte) return client_.put(full_key(key), read_file(path));
  write_in_parts(key, [&](net::S3Upload& upload) {
    client_.send_parts(upload, path);
    return true;
  });
}

bool Bucket::copy(const net::S3Object& source, const std::string& key) const {
  if (source.bytes <= settings_->single_copy_bytes) return client_.copy(source, full_key(key));
  const auto part_bytes = std::min<std::int64_t>(1'024 * limits::mebibyte, settings_->single_copy_bytes);
  return write_in_parts(key, [&](net::S3Upload& upload) { return client_.copy_parts(upload, source, part_bytes); });
}

void Bucket::fail_as_missing(const std::string& name) const {
  fail(Code::invalid, "{} is missing from the store", uri(key_of_file(name)));
}

bool Bucket::stream(const DataFile& file, const ByteTaker& take) const {
  const net::S3Object object{.key = full_key(key_of_file(file.uri))};
  std::int64_t received = 0;
  bool is_taking = false;
  const auto count = [&](std::string_view piece) {
    is_taking = true;
    take(piece);
    is_taking = false;
    received += std::ssize(piece);
  };
  bool exists = true;
  std::exception_ptr not_taken;  // Half a piece may have been, as on a full disk, so there is no going on.
  persist([&] {
    try {
      if (received == 0) {
        exists = client_.read(object, std::nullopt, count);
      } else if (received < file.bytes) {
        exists = client_.read(object, net::ByteRange{received, file.bytes - received}, count);
      }
    } catch (const Error&) {
      if (!is_taking) throw;
      not_taken = std::current_exception();
    }
  });
  if (not_taken) std::rethrow_exception(not_taken);
  return exists;
}

void Bucket::download(const DataFile& file, const ByteTaker& take) const {
  Checksum checksum;
  const auto refuse = [&] {
    fail(Code::invalid, "{} is damaged: its size or checksum is not the one in the catalog",
         uri(key_of_file(file.uri)));
  };
  const bool exists = stream(file, [&](std::string_view piece) {
    if (checksum.bytes() + std::ssize(piece) > file.bytes) refuse();
    take(piece);
    checksum.add(piece);
  });
  if (!exists) fail_as_missing(file.uri);
  if (!checksum.matches(file)) refuse();
}

bool Bucket::read(const net::S3Object& object, std::int64_t offset, std::span<char> buffer) const {
  if (buffer.empty()) return true;
  std::size_t received = 0;
  const auto refuse = [&] {
    fail(Code::invalid, "s3://{}/{} is damaged, or the service ignores ranges", settings_->bucket.name, object.key);
  };
  const bool exists = client_.read(object, net::ByteRange{offset, std::ssize(buffer)}, [&](std::string_view bytes) {
    if (bytes.size() > buffer.size() - received) refuse();
    std::ranges::copy(bytes, buffer.subspan(received).begin());
    received += bytes.size();
  });
  if (exists && received != buffer.size()) refuse();
  return exists;
}

std::vector<net::S3Object> Bucket::list(const std::string& folder) const {
  std::vector<net::S3Object> objects;
  net::S3Page page;
  do {
    persist([&] { page = client_.list_all(full_key(folder), page.next); });
    objects.append_range(page.objects);
  } while (!page.next.empty());
  for (auto& object : objects) object.key.erase(0, settings_->prefix.size());
  return objects;
}

std::vector<net::S3Upload> Bucket::unfinished_uploads() const {
  std::vector<net::S3Upload> uploads;
  persist([&] { uploads = client_.uploads(settings_->prefix); });
  for (auto& upload : uploads) upload.key.erase(0, settings_->prefix.size());
  return uploads;
}

}  // namespace tablecast::store
