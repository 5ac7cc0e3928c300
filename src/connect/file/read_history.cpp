#include "connect/file/read_history.h"

#include <algorithm>
#include <set>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include "base/encoding.h"
#include "base/format.h"
#include "base/limits.h"

namespace tablecast::connect {
namespace {

// Tells these positions from those of another kind of source, which the function may have had before.
constexpr std::string_view position_tag = "files-1:";

std::string checksum_of(const Session& session, const Path& path) {
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  const auto file = open_file(path, O_RDONLY);
  std::string buffer(limits::mebibyte / 16, '\0');
  while (const auto count = read_some(file, buffer, path)) {
    throw_if_stopped(session.stop);
    XXH3_128bits_update(&state, buffer.data(), count);
  }
  const auto hash = XXH3_128bits_digest(&state);
  return formatted("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace

bool SlotHistory::knows(const StoredFile& file) const {
  const auto seen = files_.find(file.path);
  return seen != files_.end() && !file.revision.empty() && seen->second.revision == file.revision;
}

bool SlotHistory::note(const Session& session, const StoredFile& file, const Path& content) {
  Seen& seen = files_[file.path];
  seen.revision = file.is_fresh ? "" : file.revision;
  const auto checksum = checksum_of(session, content);
  return std::exchange(seen.checksum, checksum) != checksum;
}

void SlotHistory::prune(std::span<const StoredFile> present) {
  if (files_.size() <= limits::files_in_slot) return;
  std::set<std::string_view> paths;
  for (const auto& file : present) paths.insert(file.path);
  std::erase_if(files_, [&](const auto& entry) { return !paths.contains(entry.first); });
}

std::vector<SlotHistory> parse_position(const std::string& position, std::span<const std::string> paths,
                                        const SheetOf& sheet_of) {
  std::vector<SlotHistory> slots(paths.size());
  if (!position.starts_with(position_tag)) return slots;
  std::map<std::string, SlotHistory> by_path;
  std::map<std::string, SlotHistory> inherited;  // By sheet.
  for (const Json& slot : parse_json(std::string_view(position).substr(position_tag.size()))) {
    const JsonObject fields(slot);
    const auto path = fields.text("path");
    const bool is_kept = std::ranges::contains(paths, path);
    SlotHistory& history = is_kept ? by_path[path] : inherited[sheet_of(path)];
    if (is_kept && fields.has("schema")) history.last_schema = schema_from_json(fields.value("schema"));
    for (const Json& file : fields.value("files")) {
      history.files_[percent_decode(file.at(0).get<std::string>())] = {file.at(1), file.at(2)};
    }
  }
  for (std::size_t slot = 0; slot < paths.size(); ++slot) {
    slots[slot] = by_path.try_emplace(paths[slot], inherited[sheet_of(paths[slot])]).first->second;
  }
  return slots;
}

std::string to_position(std::span<const SlotHistory> slots, std::span<const std::string> paths) {
  Json position = Json::array();
  for (std::size_t slot = 0; slot < slots.size(); ++slot) {
    Json fields{{"path", paths[slot]}, {"files", Json::array()}};
    if (slots[slot].last_schema) fields["schema"] = to_json(*slots[slot].last_schema);
    for (const auto& [path, seen] : slots[slot].files_) {
      // A file's name need not be UTF-8, as JSON must.
      fields["files"].push_back(Json::array({percent_encode(path, "/ "), seen.revision, seen.checksum}));
    }
    position.push_back(std::move(fields));
  }
  return std::string(position_tag) + to_text(position);
}

}  // namespace tablecast::connect
