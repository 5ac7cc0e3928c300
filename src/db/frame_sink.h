// Collects rows of values into a frame, in a scratch Parquet file.
#pragma once

#include <future>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connect/connector.h"
#include "db/growing_type.h"
#include "db/session.h"
#include "store/parquet/file_writer.h"
#include "value/column_builder.h"

namespace tablecast::db {

using Overrides = std::map<std::string, ColumnType, std::less<>>;

// What a reader gives as a column's type where it reads `type_name`, which no frame has, as text or a list of text.
inline ColumnType text_in_place_of(const std::string& type_name, const ColumnType& read_as) {
  return {.kind = TypeKind::string, .children = {{type_name, read_as}}};
}

// Writes a query's result to a scratch file. One batch is compressed on another thread while the next is read.
// A result with a growing decimal is written twice, as its type is known only at the end.
class FrameSink final : public RowSink {
 public:
  FrameSink(const connect::Session& session, const Overrides& overrides, Scales scales = {})
      : session_(session), overrides_(&overrides), scales_(std::move(scales)) {}
  // For rows whose types the user cannot choose.
  explicit FrameSink(const connect::Session& session) : session_(session) {}

  std::optional<ColumnType> override_for(std::string_view column) const override;
  void start(const Schema& schema) override;
  void add(const std::function<Value(std::size_t, Arena&)>& cell) override;
  // Adds the rows of a scratch file, and removes it.
  void take_rows(const Scan& scan);

  std::int64_t bytes() const { return bytes_; }  // About how many, before compression.
  Scan finish();
  // Leaves each growing decimal as the source's own text, for the caller to settle and to warn of.
  Scan finish_unsettled();

  // As start() gave it, with the overrides.
  const Schema& declared() const { return declared_; }
  // These two follow finish().
  const Scales& scales() const { return scales_; }
  // One for each column that has been left as text, but for those whose type the user has `chosen`.
  std::vector<std::string> warnings(const Overrides& chosen) const;

 private:
  Error placed(const Error& error, std::size_t column, std::string_view value) const;
  void flush();
  Scan close();
  Scan with_settled_types(const Scan& texts);

  const connect::Session& session_;
  const Overrides* overrides_ = nullptr;
  Scales scales_;
  std::map<std::string, std::string> foreign_types_;  // By column.
  std::vector<std::optional<GrowingType>> growing_;   // By column. Empty if none grows.
  Schema declared_;
  Schema schema_;  // As it is written.
  std::vector<ColumnBuilder> columns_;
  Arena arena_;
  std::int64_t rows_ = 0;
  std::int64_t bytes_ = 0;
  std::int64_t bytes_flushed_ = 0;
  std::optional<store::FileWriter> writer_;
  std::future<void> writing_;  // After `writer_`, so that it is waited for first.
};

}  // namespace tablecast::db
