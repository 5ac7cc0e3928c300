// Rows in memory: Arrow record batches, declared without Arrow's heavy headers.
#pragma once

#include <memory>

namespace arrow {
class Array;
class DataType;
class RecordBatch;
class Schema;
}  // namespace arrow

namespace tablecast::store {

using Batch = std::shared_ptr<arrow::RecordBatch>;

}  // namespace tablecast::store
