#include "store/remote/claim.h"

#include <nlohmann/json.hpp>
#include <sys/stat.h>

#include "base/error.h"
#include "base/json.h"

namespace tablecast::store {
namespace {

constexpr std::string_view marker_key = "store.json";
constexpr std::int64_t layout_format = 1;

[[noreturn]] void fail_as_copy(const Bucket& bucket) {
  fail(Code::invalid,
       "The store {} was last used by another copy of this data folder. If that copy will never run again, take the "
       "store over with: tablecast server claim-store",
       bucket.uri());
}

}  // namespace

struct Claim::Marker {
  std::string token;
  std::string etag;
};

Claim::Claim(const Home& home, FolderId folder) : path_(home.root / "bucket.json"), folder_(std::move(folder)) {
  struct stat facts{};
  if (::stat(home.catalog().c_str(), &facts) != 0) fail_with_errno("Cannot read " + home.catalog().string());
  record_.inode = inode_ = std::to_string(facts.st_ino);
  if (!exists(path_)) return;
  record_ = at_place(path_.string(), [&] {
    const Json json = parse_json(read_file(path_));
    const JsonObject fields(json);
    return Record{fields.text("place"), fields.text("token"), fields.text("next_token"), fields.text("inode")};
  });
}

void Claim::save() const {
  const auto& [place, token, next_token, inode] = record_;
  replace_file(path_, to_text({{"place", place}, {"token", token}, {"next_token", next_token}, {"inode", inode}}),
               0600);
}

std::optional<std::string> Claim::place_of_files() const {
  const Lock lock(mutex_);
  return record_.place.empty() ? std::nullopt : std::optional(record_.place);
}

std::optional<Claim::Marker> Claim::read_marker(const Bucket& bucket) const {
  const auto object = bucket.client().get(bucket.full_key(marker_key));
  if (!object) return std::nullopt;
  Marker marker{.etag = object->etag};
  const auto folder = at_place(bucket.uri(marker_key), [&] {
    const Json json = parse_json(object->body);
    const JsonObject fields(json);
    if (fields.optional_integer("format") != layout_format) fail(Code::invalid, "This release cannot read its format");
    marker.token = fields.text("token");
    return fields.text("folder");
  });
  if (folder != folder_.text) {
    fail(Code::invalid, "The store {} belongs to another data folder. Give each folder a prefix of its own",
         bucket.uri());
  }
  return marker;
}

void Claim::check(const Bucket& bucket, const std::optional<Marker>& marker) const {
  if (marker) {
    const bool is_known = marker->token == record_.token || marker->token == record_.next_token;
    if (is_known && record_.inode == inode_) return;
    if (record_.place.empty() || record_.place == bucket.uri()) fail_as_copy(bucket);
  }
  if (!record_.place.empty()) {
    fail(Code::invalid,
         "This data folder's files are in {}, and the store in the settings, {}, lacks its {}. Correct the settings. "
         "If that is the right store, run: tablecast server claim-store",
         record_.place, bucket.uri(), marker_key);
  }
  if (!bucket.client().list(bucket.full_key(Bucket::key_of_file(""))).objects.empty()) {
    fail(Code::invalid, "{} already holds files, and no {} says whose. Choose an empty prefix",
         bucket.uri(Bucket::key_of_file("")), marker_key);
  }
}

void Claim::replace_token(const Bucket& bucket, const std::optional<Marker>& marker) {
  // An earlier try may yet arrive, so its token stays on offer until the bucket is seen to have it.
  if (marker && marker->token == record_.next_token) record_.token = std::exchange(record_.next_token, "");
  if (record_.next_token.empty()) record_.next_token = random_id();
  save();
  const Json content{{"format", layout_format}, {"folder", folder_.text}, {"token", record_.next_token}};
  if (!bucket.client().replace(bucket.full_key(marker_key), to_text(content), marker ? marker->etag : "")) {
    fail(Code::unavailable, "{} changed while it was being claimed", bucket.uri(marker_key));
  }
  record_.token = std::exchange(record_.next_token, "");
  record_.inode = inode_;
  if (!record_.place.empty()) record_.place = bucket.uri();
  save();
}

void Claim::confirm(const Bucket& bucket, std::chrono::seconds trusted) {
  bucket.persist([&] {
    const auto time = std::chrono::steady_clock::now();
    Lock lock(mutex_);
    if (!confirmed_) {
      const auto marker = read_marker(bucket);
      check(bucket, marker);
      replace_token(bucket, marker);
    } else {
      if (time - *confirmed_ < trusted) return;
      lock.unlock();  // The token no longer changes, and a silent service must not hold up other threads.
      const auto marker = read_marker(bucket);
      lock.lock();
      check(bucket, marker);
    }
    confirmed_ = time;
  });
}

void Claim::take_over(const Bucket& bucket) {
  bucket.persist([&] {
    const Lock lock(mutex_);
    const auto marker = read_marker(bucket);
    if (!marker && record_.place.empty()) check(bucket, marker);
    record_.next_token = random_id();  // The other copy may know the one on offer.
    replace_token(bucket, marker);
  });
}

void Claim::record_move(const Bucket& bucket) {
  const Lock lock(mutex_);
  record_.place = bucket.uri();
  save();
}

}  // namespace tablecast::store
