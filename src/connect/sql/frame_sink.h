#pragma once

#include <future>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connect/connector.h"
#include "connect/sql/column_builder.h"
#include "connect/sql/session.h"
#include "store/file_writer.h"

namespace tablecast::connect::sql {

using Overrides = std::map<std::string, ColumnType, std::less<>>;

// Writes a query's result to a scratch file. One batch is compressed on another thread while the next is read.
class FrameSink final : public RowSink {
 public:
  FrameSink(const Session& session, const Overrides& overrides) : session_(session), overrides_(&overrides) {}
  // For rows whose types the user cannot choose.
  explicit FrameSink(const Session& session) : session_(session) {}

  std::optional<ColumnType> override_for(std::string_view column) const override;
  void start(const Schema& schema) override;
  void add(const std::function<Value(std::size_t, Arena&)>& cell) override;

  std::int64_t bytes() const { return bytes_; }  // About how many, before compression.
  Scan finish();

 private:
  Error placed(const Error& error, std::size_t column, std::string_view value) const;
  void flush();

  const Session& session_;
  const Overrides* overrides_ = nullptr;
  Schema schema_;
  std::vector<ColumnBuilder> columns_;
  Arena arena_;
  std::int64_t rows_ = 0;
  std::int64_t bytes_ = 0;
  std::int64_t bytes_flushed_ = 0;
  std::optional<store::FileWriter> writer_;
  std::future<void> writing_;  // After `writer_`, so that it is waited for first.
};

}  // namespace tablecast::connect::sql
