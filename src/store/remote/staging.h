// A folder in the bucket where the workers of one attempt at a run write. store.h shows how it is used.
//
// Nothing there is ever part of a version: Store::adopt copies it to a name that no worker can write. So a worker that
// was given up for lost can change nothing, however late it wakes.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "base/clock.h"
#include "base/mutex.h"
#include "net/http/aws.h"
#include "store/parquet/remote_file.h"
#include "store/remote/bucket.h"

namespace tablecast::store {

// What a worker on another machine needs to reach the bucket.
struct WorkerAccess {
  std::string region;
  std::string endpoint;  // Empty for AWS. With one, buckets are addressed by path, and it may be plain http://.
  // Absent with `worker_credentials: own`: the worker then finds its own, as its libraries usually do. Never log them.
  std::optional<net::AwsCredentials> credentials;
  std::optional<Timestamp> expiry;  // If they are scoped to the attempt.
};

// Safe from any thread. Once it and every scan from inspect() are gone, the folder is emptied in the background; gc
// removes what a crash or a late worker leaves. Its calls sit out an outage, and end when the attempt is stopped.
class Staging {
 public:
  // Use Store::stage.
  Staging(Bucket bucket, std::string folder, Pin pin)
      : bucket_(std::move(bucket)), folder_(std::move(folder)), pin_(std::move(pin)) {}

  // "s3://bucket/prefix/staging/ID/"
  std::string uri() const { return bucket_.uri(folder_); }

  // By default, new credentials from STS that can read the store's files, and read, list, write and delete in this
  // folder alone. Call it again for fresh ones. If STS refuses, it throws `invalid` and names the other choices in the
  // settings. The server's own keys are never given out in their place.
  WorkerAccess access() const;

  // A copy of an input for a worker to read, all of whose URIs are s3://. The store's files already are. Local ones,
  // such as a source's result or @CHANGES, are uploaded to this folder's `inputs/`. Keep the original for the commit.
  Scan share(Scan scan) const;

  // The scan of a Parquet file that a worker wrote at uri() + `name`, from its footer. The server reads it only in
  // ranges, and throws `unavailable` if it changes from now on.
  //
  // `checksum` is "xxh3-128:" and then xxhash.xxh3_128(content).hexdigest(). The size is checked here; the checksum is
  // taken on trust, and a wrong one makes every later download of the file fail as damaged.
  Scan inspect(const std::string& name, std::int64_t bytes, const std::string& checksum) const;

 private:
  Bucket bucket_;
  std::string folder_;
  Pin pin_;
};

// The handle of a file from Staging::inspect.
class StagedFile final : public RemoteFile {
 public:
  StagedFile(Bucket bucket, net::S3Object object, Pin folder)
      : bucket_(std::move(bucket)), object_(std::move(object)), folder_(std::move(folder)) {}

  void read(std::int64_t offset, std::span<char> buffer) const override;
  std::optional<LocalFile> better_copy(bool /*is_read_whole*/) const override { return std::nullopt; }
  std::shared_ptr<const RemoteFile> patient(const std::stop_token& stop) const override;
  std::optional<Path> cache_path() const override { return std::nullopt; }

  // Inside the service, and only if it is still what was inspected.
  void copy_to(const std::string& key) const;

 private:
  [[noreturn]] void fail_as_changed() const;

  Bucket bucket_;
  net::S3Object object_;
  Pin folder_;
};

// The bucket's `staging/`: hands out its folders, and empties each when its attempt is done with it.
// Thread-safe. Create it with make_shared.
class StagingArea : public std::enable_shared_from_this<StagingArea> {
 public:
  static constexpr std::string_view root = "staging/";

  explicit StagingArea(Bucket bucket) : bucket_(std::move(bucket)) {}

  // The folder's key is pinned for as long as it is in use.
  Staging open(FilePins& pins, const std::stop_token& stop);

  // The attempt's folder that `key` lies in, if any.
  static std::optional<std::string> folder_of(std::string_view key);

 private:
  void discard(std::string folder);
  void empty_folders(const std::stop_token& stop);

  const Bucket bucket_;
  Mutex mutex_;
  std::condition_variable_any discarded_;
  std::deque<std::string> folders_ GUARDED_BY(mutex_);
  std::jthread thread_{[this](const std::stop_token& stop) { empty_folders(stop); }};  // So that no run waits for it.
};

}  // namespace tablecast::store
