#include "store/parquet/arrow_status.h"

#include <cerrno>

#include <arrow/util/io_util.h>

#include "base/error.h"

namespace tablecast::store {

void check(const arrow::Status& status) {
  if (status.ok()) return;
  if (const int number = arrow::internal::ErrnoFromStatus(status); number != 0) {
    errno = number;
    fail_with_errno(status.message());
  }
  throw Error(status.IsOutOfMemory() ? Code::unavailable : Code::invalid, status.message());
}

}  // namespace tablecast::store
