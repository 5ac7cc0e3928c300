#include "store/parquet/arrow_stream.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>

#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"

namespace tablecast::store {

HeldFrame read_arrow_stream(std::string bytes) {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  const auto input = std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(bytes)));
  const auto reader = unwrap(arrow::ipc::RecordBatchStreamReader::Open(input, options));
  HeldFrame frame{logical_schema(*reader->schema())};
  for (std::int64_t rows = 0; const auto batch = unwrap(reader->Next()); rows += batch->num_rows()) {
    check(batch->ValidateFull());
    frame.batches.push_back(conform(*batch, frame.schema, rows));
  }
  return frame;
}

}  // namespace tablecast::store
