#include "formats/json/json_reader.h"

#include <arrow/record_batch.h>

#include "base/parallel.h"
#include "formats/json/json_shape.h"
#include "store/parquet/column_types.h"
#include "store/parquet/file_writer.h"

namespace tablecast::connect {
namespace {

void for_each_block(const Session& session, const InputFile& file,
                    const std::function<void(std::span<const JsonNode>)>& visit) {
  try {
    JsonRecords records(file.path);
    for (auto block = records.next(); !block.empty(); block = records.next()) {
      throw_if_stopped(session.stop);
      visit(block);
    }
  } catch (const RowError& error) {
    throw error.at_line_of(file);
  } catch (const Error& error) {
    throw error.at(file.name);
  }
}

}  // namespace

std::vector<Scan> read_json(const Session& session, std::span<const InputFile> files, const ReadOptions& options,
                            const Schema& earlier) {
  JsonShape shape(options);
  for (const auto& file : files) {
    for_each_block(session, file, [&](std::span<const JsonNode> records) {
      for (const JsonNode& record : records) shape.add_record(record);
    });
  }
  const Schema schema = shape.settle(earlier);
  if (schema.empty()) return {files.size(), Scan{.schema = earlier}};
  at_place(files.front().name, [&] {
    std::vector<std::string> names;
    for (const auto& column : schema) names.push_back(column.name);
    options.check_named_columns(names);
    check_column_names(schema);
  });

  shape.warn_of_text(session);

  const auto arrow_schema = store::arrow_schema(schema);
  std::vector<Scan> frames(files.size());
  in_parallel(files.size(), [&](std::size_t index) {
    store::FileWriter writer(session.scratch.new_file(".parquet"), schema);
    for_each_block(session, files[index], [&](std::span<const JsonNode> records) {
      writer.write(*arrow::RecordBatch::Make(arrow_schema, std::ssize(records), shape.to_columns(records)));
    });
    frames[index] = Scan::of_files(schema, {writer.finish()});
  });
  return frames;
}

}  // namespace tablecast::connect
