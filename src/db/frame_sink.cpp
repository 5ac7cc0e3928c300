#include "db/frame_sink.h"

#include "base/limits.h"
#include "db/frame_rows.h"
#include "value/value_text.h"

namespace tablecast::db {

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
    if (auto& type = schema_.back().type; type.kind == TypeKind::string && !type.children.empty()) {
      foreign_types_[column.name] = type.children[0].name;
      type = column.type.children[0].type;
    }
    declared_.push_back(schema_.back());
    if (has_growing_decimal(schema_.back().type)) {
      growing_.resize(schema.size());
      schema_.back().type = growing_[schema_.size() - 1].emplace(column, scales_).as_text();
    }
    columns_.emplace_back(schema_.back().type);
  }
  writer_.emplace(session_.scratch.new_file(".parquet"), schema_);
}

void FrameSink::add(const std::function<Value(std::size_t, Arena&)>& cell) {
  constexpr std::int64_t bytes_per_batch = limits::mebibyte;
  ++rows_;
  arena_.clear();
  const bool grows = !growing_.empty();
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
      if (grows && growing_[i]) growing_[i]->see(value);
      bytes_ += static_cast<std::int64_t>(columns_[i].append(value, arena_));
    } catch (const Error& error) {
      throw placed(error, i, shown(value));
    }
  }
  if (bytes_ - bytes_flushed_ >= bytes_per_batch) flush();
}

void FrameSink::flush() {
  connect::throw_if_stopped(session_.stop);
  auto batch = ColumnBuilder::take_batch(columns_, schema_);
  bytes_flushed_ = bytes_;
  if (writing_.valid()) writing_.get();
  writing_ = std::async(std::launch::async, [this, batch = std::move(batch)] { writer_->write(*batch); });
}

Scan FrameSink::finish() {
  const auto scan = close();
  return growing_.empty() ? scan : with_settled_types(scan);
}

Scan FrameSink::finish_unsettled() {
  for (std::size_t i = 0; i < growing_.size(); ++i) {
    if (growing_[i]) growing_[i].emplace(declared_[i], scales_);
  }
  return close();
}

Scan FrameSink::close() {
  if (writing_.valid()) writing_.get();
  writer_->write(*ColumnBuilder::take_batch(columns_, schema_));
  return Scan::of_files(schema_, {writer_->finish()});
}

Scan FrameSink::with_settled_types(const Scan& texts) {
  Schema schema = schema_;
  for (std::size_t i = 0; i < schema.size(); ++i) {
    if (!growing_[i]) continue;
    schema[i].type = growing_[i]->settled();
    growing_[i]->keep_scales(scales_);
  }
  if (schema == schema_) return texts;
  FrameSink settled(session_);
  settled.start(schema);
  settled.take_rows(texts);
  return settled.finish();
}

void FrameSink::take_rows(const Scan& scan) {
  FrameRows rows(scan, session_.stop);
  for (Row row; !(row = rows.next()).empty();) add([row](std::size_t column, Arena& /*arena*/) { return row[column]; });
  for (const auto& file : scan.files()) std::filesystem::remove(from_file_uri(file.uri));
}

std::vector<std::string> FrameSink::warnings(const Overrides& chosen) const {
  std::vector<std::string> warnings;
  for (std::size_t i = 0; i < schema_.size(); ++i) {
    const auto& name = schema_[i].name;
    if (chosen.contains(name)) continue;
    if (const auto foreign = foreign_types_.find(name); foreign != foreign_types_.end()) {
      warnings.push_back(formatted(
          "Column '{}' is left as text, as no frame has the type {}. To accept that, name it in schema_overrides", name,
          foreign->second));
    } else if (!growing_.empty() && growing_[i]) {
      if (growing_[i]->is_text()) warnings.push_back(growing_[i]->warning());
    } else if (columns_[i].has_numbers_as_text()) {
      warnings.push_back(numbers_as_text_warning(name, "its type has more than 38 digits, or it also holds text"));
    }
  }
  return warnings;
}

}  // namespace tablecast::db
