#include "operations/manifest.h"

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/error.h"
#include "base/json.h"

namespace tablecast::operations {
namespace {

constexpr int format = 1;

Manifest parse_manifest(const Json& json) {
  const JsonObject fields(json);
  if (const auto found = fields.optional_integer("format").value_or(0); found > format) {
    fail(Code::invalid, "The backup has format {}, and this release reads up to {}. Use a later release", found,
         format);
  }
  const auto taken = parse_timestamp(fields.text("taken"));
  if (!taken || fields.text("sha256_of_files") != content_hash(to_text(fields.value("files")))) {
    fail(Code::invalid, "It is damaged");
  }
  Manifest manifest{*taken};
  for (const auto& file : fields.objects("files")) {
    const auto name = file.text("name");
    if (name.starts_with('/') || name.contains("..")) fail(Code::invalid, "'{}' is outside the backup", name);
    manifest.files.push_back({name, 0, file.optional_integer("bytes").value_or(0), file.text("checksum")});
  }
  return manifest;
}

}  // namespace

Path manifest_file(const Home& backup) { return backup.root / "backup.json"; }

void write_manifest(const Home& backup, const Manifest& manifest) {
  Json files = Json::array();
  for (const auto& file : manifest.files) {
    files.push_back({{"name", file.uri}, {"bytes", file.bytes}, {"checksum", file.checksum}});
  }
  const Json json{{"format", format},
                  {"release", TABLECAST_VERSION},
                  {"taken", format_timestamp(manifest.taken)},
                  {"files", files},
                  {"sha256_of_files", content_hash(to_text(files))}};
  replace_file(manifest_file(backup), json.dump(1) + "\n", 0600);
}

Manifest read_manifest(const Home& backup) {
  const Path file = manifest_file(backup);
  if (!is_directory(backup.root)) fail(Code::not_found, "There is no folder {}", backup.root.string());
  if (!exists(file)) {
    fail(Code::invalid, "{} is not a finished backup: it has no {}", backup.root.string(), file.filename().string());
  }
  return at_place(file.string(), [&] { return parse_manifest(parse_json(read_file(file))); });
}

}  // namespace tablecast::operations
