// The store's part of a bucket. Keys here are relative to its prefix:
//
//   store.json           whose it is: see claim.h
//   files/NAME           the store's files, which only the server writes, each once
//   staging/ID/...       what one attempt's workers write: see staging.h
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/scan.h"
#include "store/parquet/checksum.h"
#include "store/remote/bucket_settings.h"

namespace tablecast::store {

constexpr std::size_t parallel_transfers = 8;  // LIMIT

// Cheap to copy, and safe from any thread. A call is tried once, and may be repeated after any failure: do that with
// persist(). An outage throws `unavailable`; a refusal, or a missing or damaged object, `invalid`.
class Bucket {
 public:
  // It waits out only a moment's fault, as a person may be waiting.
  Bucket(const BucketSettings& settings, const std::stop_token& stop);
  // The same bucket for work that should sit out an outage, for as long as the settings say.
  Bucket patient(const std::stop_token& stop) const;

  // Calls `work` again while it throws `unavailable` and patience lasts.
  void persist(const std::function<void()>& work) const;

  const BucketSettings& settings() const { return *settings_; }
  const std::stop_token& stop() const { return client_.stop(); }
  const net::S3Client& client() const { return client_; }
  std::string full_key(std::string_view key) const { return settings_->prefix + std::string(key); }
  std::string uri(std::string_view key = "") const;
  static std::string key_of_file(std::string_view name) { return "files/" + std::string(name); }

  // On return the object is whole and durable. The service checks each request's body against its signed SHA-256.
  void upload(const Path& path, const std::string& key) const;
  // Inside the service. False unless `source`, whose key is full, still has its ETag.
  bool copy(const net::S3Object& source, const std::string& key) const;
  // `object` has a full key. False if it has gone, or no longer has the ETag, if it had one.
  bool read(const net::S3Object& object, std::int64_t offset, std::span<char> buffer) const;

  [[noreturn]] void fail_as_missing(const std::string& name) const;

  // The rest persist by themselves.

  // The store's file named `file.uri`, unchecked. After a lost connection it goes on where it was. False if missing.
  bool stream(const DataFile& file, const ByteTaker& take) const;
  // The same, but it then throws unless the file had its size and checksum.
  void download(const DataFile& file, const ByteTaker& take) const;

  // These give relative keys.
  std::vector<net::S3Object> list(const std::string& folder) const;
  std::vector<net::S3Upload> unfinished_uploads() const;

 private:
  bool write_in_parts(const std::string& key, const std::function<bool(net::S3Upload&)>& send) const;

  std::shared_ptr<const BucketSettings> settings_;
  net::S3Client client_;
  std::chrono::seconds patience_;
};

}  // namespace tablecast::store
