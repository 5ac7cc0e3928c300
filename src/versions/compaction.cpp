#include "versions/compaction.h"

#include "base/error.h"
#include "base/limits.h"
#include "store/parquet/file_writer.h"
#include "store/parquet/remote_file.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::store {
namespace {

constexpr std::ptrdiff_t fewest_files = 16;
constexpr std::int64_t small_file_bytes = 4 * limits::mebibyte;

bool is_small(const DataFile& file) {
  return (file.bytes != 0 ? file.bytes : static_cast<std::int64_t>(file_size(from_file_uri(file.uri)))) <
         small_file_bytes;
}

}  // namespace

std::optional<std::vector<DataFile>> compact(const Scan& scan, const ScratchFolder& scratch,
                                             const std::stop_token& stop) {
  auto files = scan.files();
  if (std::ssize(files) < fewest_files || scan.has_deletions()) return std::nullopt;
  auto first = files.end();
  std::int64_t staged_bytes = 0;  // Much of what workers wrote to the bucket is not worth passing through the server.
  for (std::int64_t rows = 0; first != files.begin(); rows += first->rows) {
    const DataFile& earlier = *std::prev(first);
    if (is_staged(earlier)) staged_bytes += earlier.bytes;
    if ((rows > 0 && earlier.rows > 2 * rows) || !is_small(earlier) || staged_bytes >= small_file_bytes) break;
    --first;
  }
  if (files.end() - first < fewest_files) return std::nullopt;

  FileWriter writer(scratch.new_file(".parquet"), scan.schema);
  ScanReader reader(Scan::of_files(scan.schema, {first, files.end()}));
  while (const auto batch = reader.next()) {
    if (stop.stop_requested()) fail(Code::canceled, "Stopped");
    writer.write(*batch);
  }
  files.erase(first, files.end());
  files.push_back(writer.finish());
  return files;
}

}  // namespace tablecast::store
