#include "dataset/bulk/data_folder.h"

#include <algorithm>
#include <array>

#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "connectors/files/local_storage.h"
#include "connectors/files/s3_storage.h"
#include "formats/compression.h"

namespace tablecast::dataset::bulk {
namespace {

// What editors, file managers and Spark leave beside data.
bool is_litter(std::string_view name) {
  return name.starts_with('.') || name.starts_with('_') || name.starts_with("~$") || name == "Thumbs.db" ||
         name == "desktop.ini";
}

std::string_view extension_for(formats::FileFormat format) {
  if (format == formats::FileFormat::json) return ".jsonl";
  return format == formats::FileFormat::csv ? ".csv" : ".parquet";
}

bool looks_like_data(std::string_view path) {
  return std::ranges::contains(
      std::array<std::string_view, 6>{".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet"},
      formats::extension_of(path));
}

}  // namespace

DataFolder::DataFolder(const Action& action, const std::vector<DataLocation>& locations, const Home& home,
                       std::stop_token stop)
    : format_(action.format),
      place_(find_data_place(locations, action.uri, home)),
      scratch_(home.scratch()),
      session_{place_.location.connection, scratch_, home.root, std::move(stop), log_info},
      storage_(place_.location.is_local() ? connect::open_local_storage(session_)
                                          : connect::open_s3_storage(session_)) {}

connect::Listing DataFolder::list(const std::string& folder, const ObjectSchemas& wanted) const {
  std::size_t count = 0;
  return storage_->list(folder, "", [&](std::string_view name) {
    if (++count > limits::files_in_slot) {
      fail(Code::too_large, "{} holds over {} files", storage_->describe(folder), limits::files_in_slot);
    }
    return !is_litter(name) || std::ranges::contains(wanted, name, &ObjectSchema::name);
  });
}

std::map<std::size_t, std::vector<connect::StoredFile>> DataFolder::files(const ObjectSchemas& schemas) const {
  const auto top = list(place_.path, schemas);
  for (const auto& file : top.files) {
    if (!looks_like_data(file.path)) continue;
    fail(Code::invalid, "{} must be in a folder named for its schema", storage_->describe(file.path));
  }
  if (top.folders.empty()) {
    fail(Code::not_found, "There are no files in {}. Put them in a folder named for their schema",
         storage_->describe(place_.path));
  }
  std::map<std::size_t, std::vector<connect::StoredFile>> all;
  for (const auto& folder : top.folders) {
    const auto shown = storage_->describe(folder);
    const auto name = folder.substr(place_.path.size());
    const auto slot = at_place(shown, [&] { return &find_schema(schemas, name) - schemas.data(); });
    auto inner = list(folder + "/");
    if (!inner.folders.empty()) {
      fail(Code::invalid, "{} is a folder, but a schema's folder holds only files",
           storage_->describe(inner.folders[0]));
    }
    if (inner.files.empty())
      fail(Code::not_found, "There are no files in {}. For no rows, give a file with none", shown);
    std::ranges::sort(inner.files, {}, &connect::StoredFile::path);
    all[slot] = std::move(inner.files);
  }
  return all;
}

void DataFolder::read(const connect::StoredFile& file,
                      const std::function<void(const formats::InputFile&)>& read) const {
  const auto name = storage_->describe(file.path);
  if (storage_->is_being_written(file)) fail(Code::unavailable, "{} is still open for writing", name);
  const formats::InputFile fetched{name, storage_->fetch(file)};
  read(at_place(name, [&] { return formats::unpacked(session_, fetched); }));
  if (!storage_->was_stable(file)) fail(Code::unavailable, "{} changed while it was being read", name);
  for (const auto& copy : std::filesystem::directory_iterator(scratch_.path())) std::filesystem::remove(copy);
}

std::string DataFolder::export_path(const ObjectSchema& schema) const {
  const auto folder = formatted("{}{}/", place_.path, schema.name);
  auto path = formatted("{}export{}", folder, extension_for(format_));
  if (place_.location.is_local()) create_folders(place_.location.connection.get("base_path"));
  for (const auto& file : list(folder).files) {
    if (file.path == path) continue;
    fail(Code::conflict,
         "{} is in the way, and would be loaded with the export. Remove it, or export to another folder",
         storage_->describe(file.path));
  }
  return path;
}

}  // namespace tablecast::dataset::bulk
