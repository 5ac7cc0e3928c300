#include "connect/file/file_source.h"

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "connect/file/format_choice.h"
#include "connect/file/paths.h"
#include "connect/file/read_history.h"
#include "connect/format/slot_reader.h"

namespace tablecast::connect {
namespace {

struct SlotPath {
  std::string pattern;
  std::string sheet;
};

// "book.xlsx#2" names a sheet. In any other name, "#" is just a character.
SlotPath split_sheet(const std::string& path, std::optional<FileFormat> format) {
  for (auto mark = path.find('#'); mark != std::string::npos; mark = path.find('#', mark + 1)) {
    const auto file = path.substr(0, mark);
    const bool is_last = path.find('#', mark + 1) == std::string::npos;
    if (extension_of(file).starts_with(".xls") ||
        (format == FileFormat::excel && is_last && !extension_of(path).starts_with(".xls"))) {
      return {file, path.substr(mark + 1)};
    }
  }
  return {path};
}

std::optional<Timestamp> parse_start(const JsonObject& options) {
  const auto text = options.optional_text("initial_last_modified");
  if (!text) return std::nullopt;
  if (const auto time = parse_timestamp(*text)) return time;
  fail(Code::invalid, "'initial_last_modified' must be a time such as 2026-01-30T17:00:00Z, not '{}'", *text);
}

void check_source_settings(const JsonObject& settings) {
  constexpr std::string_view drop_metadata = "tabsdata.src_metadata.drop";
  settings.allow_only({drop_metadata});
  if (!settings.flag(drop_metadata, true)) {
    fail(Code::invalid, "'{}' can only be True: no metadata columns are ever added", drop_metadata);
  }
}

void check_stable(const Storage& storage, std::span<const StoredFile> files) {
  for (const auto& file : files) {
    if (storage.was_stable(file)) continue;
    fail(Code::unavailable, "{} changed while it was being read", storage.describe(file.path));
  }
}

class FileSource final : public Source {
 public:
  FileSource(const JsonObject& options, OpenStorage open) : open_(open) {
    options.allow_only({"paths", "format", "format_cfg", "initial_last_modified", "incremental", "src_cfg"});
    paths_ = checked_paths(options);
    format_ = chosen_format(options);
    start_ = parse_start(options);
    gives_empty_frame_ = options.flag("incremental", true);
    for (const auto& [format, settings] : format_settings(options)) {
      options_[format] = at_place("format_cfg", [&] { return parse_read_options(format, settings); });
    }
    if (const auto settings = options.optional_object("src_cfg")) {
      at_place("src_cfg", [&] { check_source_settings(*settings); });
    }
    for (const auto& path : paths_) {
      const auto pattern = split_sheet(path, format_).pattern;
      if (pattern.contains("**"))
        fail(Code::invalid, "'**' is not supported, in '{}'. Write '*/' for each level", path);
      if (!format_ && !has_wildcards(pattern)) format_of(pattern);
    }
  }

  std::size_t slots() const override { return paths_.size(); }
  bool is_incremental() const override { return start_.has_value(); }

  SourceData read(const Session& session, const std::string& position, const Attributes& /*unused*/) const override {
    const auto storage = open_(session);
    const auto sheet_of = [this](const std::string& path) {
      const auto sheet = split_sheet(path, format_).sheet;
      return sheet == "1" ? "" : sheet;
    };
    auto histories = parse_position(is_incremental() ? position : "", paths_, sheet_of);
    SourceData data;
    for (std::size_t slot = 0; slot < paths_.size(); ++slot) {
      data.slots.push_back({.frames = read_path(session, *storage, paths_[slot], histories[slot]), .is_list = true});
    }
    if (is_incremental()) data.position = to_position(histories, paths_);
    return data;
  }

 private:
  std::vector<Scan> read_path(const Session& session, const Storage& storage, const std::string& path,
                              SlotHistory& history) const {
    const auto [pattern, sheet] = split_sheet(path, format_);
    auto files = find_files(storage, pattern);
    if (start_) {
      history.prune(files);
      std::erase_if(files, [&](const StoredFile& file) { return file.modified < *start_ || history.knows(file); });
    }

    std::vector<Scan> frames;
    try {
      frames = read_slot(session, fetch_changed(session, storage, files, history),
                         {.options = options_, .sheet = sheet, .earlier = history.last_schema.value_or(Schema{})});
    } catch (const Error&) {
      check_stable(storage, files);  // Half a file looks like a bad one, but is worth another try.
      throw;
    }
    check_stable(storage, files);

    std::int64_t rows = 0;
    for (const auto& frame : frames) rows += frame.rows;
    session.log(formatted("{}: Read {} from {}", path, counted(rows, "row"), counted(std::ssize(frames), "file")));
    if (!frames.empty()) {
      history.last_schema = frames.back().schema;
    } else if (history.last_schema && gives_empty_frame_) {
      frames.push_back({.schema = *history.last_schema});
    }
    return frames;
  }

  std::vector<SlotFile> fetch_changed(const Session& session, const Storage& storage, std::span<const StoredFile> files,
                                      SlotHistory& history) const {
    std::vector<Path> contents(files.size());
    in_parallel(files.size(), [&](std::size_t index) { contents[index] = storage.fetch(files[index]); });
    std::vector<SlotFile> changed;
    for (std::size_t index = 0; index < files.size(); ++index) {
      if (start_ && !history.note(session, files[index], contents[index])) continue;
      const auto& name = files[index].path;
      changed.push_back({{name, contents[index]}, format_ ? *format_ : format_of(name)});
    }
    return changed;
  }

  OpenStorage open_;
  std::vector<std::string> paths_;
  std::optional<FileFormat> format_;
  std::map<FileFormat, ReadOptions> options_;
  std::optional<Timestamp> start_;
  bool gives_empty_frame_ = true;
};

}  // namespace

std::unique_ptr<Source> make_file_source(const JsonObject& options, OpenStorage open) {
  return std::make_unique<FileSource>(options, open);
}

}  // namespace tablecast::connect
