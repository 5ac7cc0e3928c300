#include "connect/format/slot_reader.h"

#include "base/error.h"
#include "base/parallel.h"
#include "connect/format/common_schema.h"
#include "connect/format/compression.h"
#include "connect/format/csv_reader.h"
#include "connect/format/excel_sheet.h"
#include "connect/format/json_reader.h"
#include "connect/format/parquet_reader.h"
#include "connect/format/text_encoding.h"

namespace tablecast::connect {
namespace {

// What `step` makes of each file.
template <typename Step>
auto for_each_file(std::span<const InputFile> files, const Step& step) {
  std::vector<decltype(step(files.front()))> results(files.size());
  in_parallel(files.size(), [&](std::size_t index) {
    results[index] = at_place(files[index].name, [&] { return step(files[index]); });
  });
  return results;
}

std::vector<Scan> read_as(FileFormat format, const Session& session, std::span<const InputFile> files,
                          const SlotSettings& settings) {
  const auto given = settings.options.find(format);
  const ReadOptions options = given == settings.options.end() ? ReadOptions{} : given->second;
  const auto as_text = [&](const InputFile& file) {
    return as_utf8(session, unpacked(session, file), options.encoding);
  };
  const auto as_csv = [&](const InputFile& file) { return CsvFile{as_text(file)}; };
  const auto sheet_of = [&](const InputFile& file) {
    return sheet_as_csv(session, unpacked(session, file), settings.sheet);
  };
  const auto as_plain = [&](const InputFile& file) { return unpacked(session, file); };
  switch (format) {
    case FileFormat::csv: return read_csv(session, for_each_file(files, as_csv), options, settings.earlier);
    case FileFormat::parquet: return read_parquet(session, for_each_file(files, as_plain));
    case FileFormat::json: return read_json(session, for_each_file(files, as_text), options, settings.earlier);
    case FileFormat::excel: return read_csv(session, for_each_file(files, sheet_of), options, settings.earlier);
  }
  std::unreachable();
}

}  // namespace

std::vector<Scan> read_slot(const Session& session, std::span<const SlotFile> files, const SlotSettings& settings) {
  std::map<FileFormat, std::vector<std::size_t>> by_format;
  for (std::size_t index = 0; index < files.size(); ++index) by_format[files[index].format].push_back(index);

  std::vector<Scan> frames(files.size());
  for (const auto& [format, indexes] : by_format) {
    std::vector<InputFile> inputs;
    for (const auto index : indexes) inputs.push_back(files[index].input);
    auto read = read_as(format, session, inputs, settings);
    for (std::size_t i = 0; i < indexes.size(); ++i) frames[indexes[i]] = std::move(read[i]);
  }

  const CommonSchema common(frames);
  in_parallel(files.size(), [&](std::size_t index) {
    const Schema schema = common.of(frames[index].schema);
    if (schema == frames[index].schema) return;
    frames[index] = recast(session, files[index].input.name, frames[index], schema);
  });
  return frames;
}

}  // namespace tablecast::connect
