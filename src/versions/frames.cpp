#include "versions/frames.h"

#include "base/error.h"
#include "store/parquet/scan_reader.h"
#include "store/store.h"

namespace tablecast::versions {
namespace {

Frame frame_of(const Part& part, const std::vector<Frame>& inputs) {
  if (const auto* index = std::get_if<std::size_t>(&part)) return inputs.at(*index);
  const auto* staged = std::get_if<Scan>(&part);
  Frame frame{staged != nullptr ? *staged : store::scan_of_file(std::get<Path>(part))};
  store::check_values(frame.scan);
  return frame;
}

}  // namespace

ResultFrame concatenate(const std::vector<Part>& parts, const std::vector<Frame>& inputs,
                        const std::function<Frame(const SentFrame&)>& write) {
  ResultFrame result;
  for (const auto& part : parts) {
    const auto* sent = std::get_if<SentFrame>(&part);
    Frame frame = sent != nullptr ? write(*sent) : frame_of(part, inputs);
    if (parts.size() == 1) result.sum_of_rows = frame.sum_of_rows;
    if (&part == parts.data()) result.scan.schema = frame.scan.schema;
    if (frame.scan.schema != result.scan.schema) fail(Code::invalid, "Its parts have different column types");
    if (frame.scan.rows == 0 && (parts.size() > 1 || !frame.version)) continue;
    const bool is_first = result.scan.rows == 0;
    result.scan.rows += frame.scan.rows;
    if (is_first && frame.version) {
      result.parent = frame.version;
      result.scan.layers = std::move(frame.scan.layers);
      continue;
    }
    for (auto& layer : frame.scan.layers) {
      if (!layer.deleted.empty()) fail(Code::internal, "A frame with deleted keys can only be the first part");
      result.added.append_range(layer.added);
      result.scan.layers.push_back(std::move(layer));
    }
  }
  return result;
}

}  // namespace tablecast::versions
