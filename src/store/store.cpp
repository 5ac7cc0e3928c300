#include "store/store.h"

#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include <fcntl.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/ids.h"
#include "store/column_types.h"
#include "store/scan_reader.h"

namespace tablecast::store {
namespace {

void measure(const Path& path, DataFile& file) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(), XXH3_freeState);
  XXH3_128bits_reset(hash.get());
  const auto descriptor = open_file(path, O_RDONLY | O_NOFOLLOW);
  std::array<char, 1 << 16> buffer;
  file.bytes = 0;
  while (const auto count = read_some(descriptor, buffer, path)) {
    XXH3_128bits_update(hash.get(), buffer.data(), count);
    file.bytes += static_cast<std::int64_t>(count);
  }
  const auto digest = XXH3_128bits_digest(hash.get());
  file.checksum = formatted("xxh3-128:{:016x}{:016x}", digest.high64, digest.low64);
}

}  // namespace

Store::Store(const Path& folder, FilePins& pins) : pins_(pins), folder_(folder), base_uri_(to_file_uri(folder) + "/") {
  create_folders(folder_);
}

Pin Store::adopt(std::span<DataFile* const> files) const {
  std::map<std::string, const DataFile*> adopted;
  std::vector<Move> moves;
  for (DataFile* file : files) {
    if (file->uri.starts_with(base_uri_)) {
      file->uri.erase(0, base_uri_.size());
      continue;
    }
    const auto [earlier, is_new] = adopted.emplace(file->uri, file);
    if (!is_new) {
      *file = *earlier->second;
      continue;
    }
    const Path path = from_file_uri(file->uri);
    measure(path, *file);
    file->uri = random_id() + ".parquet";
    moves.push_back({path, folder_ / file->uri});
  }
  std::vector<std::string> names;
  for (const DataFile* file : files) names.push_back(file->uri);
  Pin pin = pins_.pin(std::move(names));
  publish_files(moves);
  return pin;
}

std::vector<std::string> Store::names() const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
    const Path& path = entry.path();
    if (path.extension() == ".parquet" && is_random_id(path.stem().string())) names.push_back(path.filename());
  }
  return names;
}

Scan Store::locate(Scan scan) const {
  for (auto& layer : scan.layers) {
    for (auto& file : layer.added) file.uri.insert(0, base_uri_);
    for (auto& file : layer.deleted) file.uri.insert(0, base_uri_);
  }
  return scan;
}

bool has_same_bytes(const Scan& stored, const Scan& fresh) {
  if (stored.schema != fresh.schema || stored.has_deletions() || fresh.has_deletions()) return false;
  return std::ranges::equal(stored.files(), fresh.files(), [](const DataFile& known, DataFile other) {
    const Path path = from_file_uri(other.uri);
    if (other.checksum.empty() && std::cmp_equal(file_size(path), known.bytes)) measure(path, other);
    return other.checksum == known.checksum;
  });
}

void check_values(const Scan& scan) {
  if (!std::ranges::any_of(scan.schema, has_refused_values, &Column::type)) return;
  for (ScanReader reader(scan); reader.next();) {
  }
}

}  // namespace tablecast::store
