#include "store/parquet/remote_input.h"

#include <algorithm>

#include <arrow/buffer.h>

#include "store/parquet/remote_file.h"

namespace tablecast::store {

void RemoteInput::rethrow() const {
  if (error_) throw Error(*error_);
}

std::int64_t RemoteInput::available(std::int64_t count) const {
  return std::max<std::int64_t>(0, std::min(count, file_.bytes - position_));
}

arrow::Result<std::int64_t> RemoteInput::Read(std::int64_t count, void* out) {
  count = available(count);
  try {
    file_.remote->read(position_, {static_cast<char*>(out), static_cast<std::size_t>(count)});
  } catch (const std::exception&) {
    error_ = current_error();
    return arrow::Status::IOError(error_->what());
  }
  position_ += count;
  return count;
}

arrow::Result<std::shared_ptr<arrow::Buffer>> RemoteInput::Read(std::int64_t count) {
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(available(count)));
  ARROW_RETURN_NOT_OK(Read(buffer->size(), buffer->mutable_data()));
  return buffer;
}

arrow::Status RemoteInput::Seek(std::int64_t position) {
  if (position < 0) return arrow::Status::Invalid("The file points before its own start");
  position_ = position;
  return {};
}

}  // namespace tablecast::store
