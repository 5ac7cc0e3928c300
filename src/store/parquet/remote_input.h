#pragma once

#include <optional>

#include <arrow/io/interfaces.h>
#include <arrow/result.h>

#include "base/error.h"
#include "model/scan.h"

namespace tablecast::store {

// A remote file as Arrow reads one: each read is a ranged GET. For one thread.
class RemoteInput final : public arrow::io::RandomAccessFile {
 public:
  explicit RemoteInput(DataFile file) : file_(std::move(file)) {}

  const RemoteFile& remote() const { return *file_.remote; }
  // Throws what a read threw, if anything. Arrow carries only the text, and an outage must stay a passing fault.
  void rethrow() const;

  arrow::Result<std::int64_t> Read(std::int64_t count, void* out) override;
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t count) override;
  arrow::Status Seek(std::int64_t position) override;
  arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Result<std::int64_t> GetSize() override { return file_.bytes; }
  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }

 private:
  std::int64_t available(std::int64_t count) const;

  DataFile file_;
  std::int64_t position_ = 0;
  std::optional<Error> error_;
};

}  // namespace tablecast::store
