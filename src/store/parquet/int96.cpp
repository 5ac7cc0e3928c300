#include "store/parquet/int96.h"

#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include "base/error.h"

namespace tablecast::store {
namespace {

struct Findings {
  std::string with_nanoseconds;  // A column's name.
  std::string with_far_dates;
};

void look_through(parquet::Int96Reader& column, Findings& findings) {
  constexpr std::int64_t batch = 4096;
  constexpr std::int64_t days_in_nanoseconds = 106'751;  // On each side of 1970.
  std::vector<parquet::Int96> values(batch);
  std::vector<std::int16_t> definitions(batch), repetitions(batch);
  const auto name = column.descr()->path()->ToDotVector().front();
  for (std::int64_t count = 0; column.HasNext();) {
    column.ReadBatch(batch, definitions.data(), repetitions.data(), values.data(), &count);
    for (const auto& value : std::span(values).first(count)) {
      const auto time = parquet::DecodeInt96Timestamp(value);
      if (time.nanoseconds % 1000 != 0) findings.with_nanoseconds = name;
      if (std::abs(static_cast<std::int64_t>(time.days_since_epoch)) >= days_in_nanoseconds)
        findings.with_far_dates = name;
    }
  }
}

}  // namespace

arrow::TimeUnit::type exact_int96_unit(parquet::ParquetFileReader& file) {
  const auto footer = file.metadata();
  Findings findings;
  for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
    if (footer->schema()->Column(leaf)->physical_type() != parquet::Type::INT96) continue;
    for (int group = 0; group < footer->num_row_groups(); ++group) {
      look_through(dynamic_cast<parquet::Int96Reader&>(*file.RowGroup(group)->Column(leaf)), findings);
    }
  }
  if (findings.with_nanoseconds.empty()) return arrow::TimeUnit::MICRO;
  if (findings.with_far_dates.empty()) return arrow::TimeUnit::NANO;
  fail(
      Code::invalid,
      "Column '{}' has nanoseconds, and column '{}' has dates outside 1677 to 2262. No type holds both: write the file "
      "with microseconds",
      findings.with_nanoseconds, findings.with_far_dates);
}

}  // namespace tablecast::store
