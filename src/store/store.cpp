#include "store/store.h"

#include <algorithm>
#include <map>

#include <fcntl.h>

#include "base/error.h"
#include "base/ids.h"
#include "store/column_types.h"
#include "store/scan_reader.h"

namespace tablecast::store {
namespace {

void measure(const Path& path, DataFile& file) {
  Checksum checksum;
  read_pieces(open_file(path, O_RDONLY | O_NOFOLLOW), path, [&](std::string_view piece) { checksum.add(piece); });
  file.bytes = checksum.bytes();
  file.checksum = checksum.text();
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

void Store::read(const DataFile& file, const ByteTaker& take) const { read_pieces(folder_ / file.uri, take); }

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
