// Turns Arrow's statuses into Errors.
#pragma once

#include <utility>

#include <arrow/result.h>

namespace tablecast::store {

void check(const arrow::Status& status);

template <typename T>
T unwrap(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace tablecast::store
