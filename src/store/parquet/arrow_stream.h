// Reads a small table that a worker sends in Arrow's own format, not as a file.
#pragma once

#include <string>
#include <vector>

#include "model/schema.h"
#include "store/parquet/batch.h"

namespace tablecast::store {

struct HeldFrame {
  Schema schema;
  std::vector<Batch> batches;  // Checked, and conformed to the schema.
};

// Decodes Arrow's IPC stream format, whole. The bytes need not be trusted.
HeldFrame read_arrow_stream(std::string bytes);

}  // namespace tablecast::store
