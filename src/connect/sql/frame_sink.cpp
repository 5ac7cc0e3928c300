#include "connect/sql/frame_sink.h"

#include "base/limits.h"
#include "connect/sql/value_text.h"

namespace tablecast::connect::sql {
namespace {

Error placed(const Error& error, const Column& column, std::int64_t row, std::string_view value) {
  if (error.code() != Code::invalid) return error;
  return {Code::invalid,
          formatted("Column '{}', row {}: {} does not fit {}: {}. Choose another type in schema_overrides", column.name,
                    row, value, to_string(column.type), error.what())};
}

}  // namespace

std::optional<ColumnType> FrameSink::override_for(std::string_view column) const {
  const auto found = overrides_.find(column);
  return found == overrides_.end() ? std::nullopt : std::optional(found->second);
}

void FrameSink::start(const Schema& schema) {
  if (schema.empty()) fail(Code::invalid, "It must return rows, as SELECT does");
  for (const auto& column : schema) {
    schema_.push_back({column.name, override_for(column.name).value_or(column.type)});
    columns_.emplace_back(schema_.back().type);
  }
  writer_.emplace(session_.scratch.new_file(".parquet"), schema_);
}

void FrameSink::add(const std::function<Value(std::size_t, Arena&)>& cell) {
  constexpr std::size_t bytes_per_batch = 4 * limits::mebibyte;
  ++rows_;
  arena_.clear();
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    // Made in place: copying a value that was just written stalls the processor.
    const Value value = [&] {
      try {
        return cell(i, arena_);
      } catch (const Error& error) {
        throw placed(error, schema_[i], rows_, "the value");
      }
    }();
    try {
      bytes_in_batch_ += columns_[i].append(value, arena_);
    } catch (const Error& error) {
      throw placed(error, schema_[i], rows_, shown(value));
    }
  }
  if (bytes_in_batch_ >= bytes_per_batch) flush();
}

void FrameSink::flush() {
  throw_if_stopped(session_.stop);
  auto batch = ColumnBuilder::take_batch(columns_, schema_);
  bytes_in_batch_ = 0;
  if (writing_.valid()) writing_.get();
  writing_ = std::async(std::launch::async, [this, batch = std::move(batch)] { writer_->write(*batch); });
}

Scan FrameSink::finish() {
  flush();
  writing_.get();
  return Scan::of_files(schema_, {writer_->finish()});
}

}  // namespace tablecast::connect::sql
