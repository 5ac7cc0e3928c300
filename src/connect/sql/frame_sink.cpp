#include "connect/sql/frame_sink.h"

#include "base/limits.h"
#include "connect/sql/value_text.h"

namespace tablecast::connect::sql {

Error FrameSink::placed(const Error& error, std::size_t column, std::string_view value) const {
  if (error.code() != Code::invalid) return error;
  return {Code::invalid, formatted("Column '{}', row {}: {} does not fit {}: {}{}", schema_[column].name, rows_, value,
                                   to_string(schema_[column].type), error.what(),
                                   overrides_ != nullptr ? ". Choose another type in schema_overrides" : "")};
}

std::optional<ColumnType> FrameSink::override_for(std::string_view column) const {
  if (overrides_ == nullptr) return std::nullopt;
  const auto found = overrides_->find(column);
  return found == overrides_->end() ? std::nullopt : std::optional(found->second);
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
  constexpr std::int64_t bytes_per_batch = limits::mebibyte;
  ++rows_;
  arena_.clear();
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    // Made in place: copying a value that was just written stalls the processor.
    const Value value = [&] {
      try {
        return cell(i, arena_);
      } catch (const Error& error) {
        throw placed(error, i, "the value");
      }
    }();
    try {
      bytes_ += static_cast<std::int64_t>(columns_[i].append(value, arena_));
    } catch (const Error& error) {
      throw placed(error, i, shown(value));
    }
  }
  if (bytes_ - bytes_flushed_ >= bytes_per_batch) flush();
}

void FrameSink::flush() {
  throw_if_stopped(session_.stop);
  auto batch = ColumnBuilder::take_batch(columns_, schema_);
  bytes_flushed_ = bytes_;
  if (writing_.valid()) writing_.get();
  writing_ = std::async(std::launch::async, [this, batch = std::move(batch)] { writer_->write(*batch); });
}

Scan FrameSink::finish() {
  if (writing_.valid()) writing_.get();
  writer_->write(*ColumnBuilder::take_batch(columns_, schema_));
  return Scan::of_files(schema_, {writer_->finish()});
}

}  // namespace tablecast::connect::sql
