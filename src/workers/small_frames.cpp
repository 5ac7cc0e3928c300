#include "workers/small_frames.h"

#include "base/encoding.h"
#include "base/limits.h"
#include "diff/fingerprint.h"
#include "store/parquet/arrow_stream.h"
#include "store/parquet/checksum.h"
#include "store/parquet/file_writer.h"

namespace tablecast::workers {
namespace {

constexpr std::size_t most_remembered_bytes = limits::mebibyte;

}  // namespace

versions::Frame SmallFrames::take(const versions::SentFrame& sent, const ScratchFolder& folder) {
  auto [schema, batches] = store::read_arrow_stream(from_base64(sent.base64));
  if (batches.empty()) return {{.schema = std::move(schema)}};
  store::FileWriter writer(folder.new_file(".parquet"), schema, store::FileWriter::Use::inlining);
  for (const auto& batch : batches) writer.write(*batch);
  DataFile file = writer.finish();
  remember(store::checksum_of_bytes(*file.content).text(),
           {schema, std::make_shared<const versions::SentFrame>(sent), file.content});
  return {.scan = Scan::of_files(std::move(schema), {std::move(file)}), .sum_of_rows = diff::sum_of_rows(batches)};
}

void SmallFrames::remember(const std::string& checksum, const Entry& entry) {
  const Lock lock(mutex_);
  if (!by_checksum_.try_emplace(checksum, entry).second) return;
  oldest_first_.push_back(checksum);
  for (bytes_ += entry.sent->base64.size(); bytes_ > most_remembered_bytes; oldest_first_.pop_front()) {
    bytes_ -= by_checksum_.extract(oldest_first_.front()).mapped().sent->base64.size();
  }
}

std::optional<SmallFrames::Entry> SmallFrames::find(const Scan& scan) const {
  if (scan.layers.size() != 1 || scan.layers[0].added.size() != 1 || scan.has_deletions()) return std::nullopt;
  const Lock lock(mutex_);
  const auto found = by_checksum_.find(scan.layers[0].added[0].checksum);
  return found == by_checksum_.end() || found->second.schema != scan.schema ? std::nullopt
                                                                            : std::optional(found->second);
}

}  // namespace tablecast::workers
