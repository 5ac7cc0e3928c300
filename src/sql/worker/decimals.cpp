#include "sql/worker/decimals.h"

#include <algorithm>
#include <set>

#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>

#include "base/error.h"
#include "base/text.h"
#include "store/parquet/column_types.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::sql {
namespace {

// For literals and products, such as price * 1.075. It leaves 20 digits before the point, more than any bigint has.
constexpr int ample_scale = 18;

bool fits(const Scan& column, const ColumnType& narrow) {
  const auto type = store::arrow_type(narrow);
  for (store::ScanReader reader(column); const auto batch = reader.next();) {
    if (!arrow::compute::Cast(*batch->column(0), type).ok()) return false;
  }
  return true;
}

}  // namespace

bool DecimalRoom::holds_every_value(const Column& column, const std::vector<Scan>& parts) {
  constexpr std::size_t most_known = 20'000;
  if (known_.size() > most_known) known_.clear();
  return std::ranges::all_of(parts, [&](Scan part) {
    std::erase_if(part.schema, [&](const Column& other) { return other.name != column.name; });
    const auto file_fits = [&](const DataFile& file) {
      const auto key = formatted("{} {} {}", file.checksum, to_string(column.type), column.name);
      if (file.checksum.empty() || !known_.contains(key))
        known_[key] = fits(Scan::of_files(part.schema, {file}), column.type);
      return known_[key];
    };
    // A value that does not fit may have been deleted.
    return part.schema.empty() || std::ranges::all_of(part.files(), file_fits) ||
           (part.has_deletions() && fits(part, column.type));
  });
}

// Columns of one name are the ones that a query is likely to unite, as when a table accumulates.
void DecimalRoom::refuse_rounding(const std::vector<SqlInput>& inputs, const SqlInput& input, const Column& wide) {
  for (const auto& other : inputs) {
    for (const auto& [name, type] : other.schema) {
      if (type.scale <= wide.type.scale || to_lower(name) != to_lower(wide.name)) continue;
      Column common = wide;
      common.type.precision = most_decimal_digits;
      common.type.scale = type.scale;
      if (holds_every_value(common, input.parts)) continue;
      fail(Code::invalid,
           "Column '{}': no decimal of 38 digits holds both its values in '{}' and the {} places that it has in '{}'. "
           "Make it text or a float in one of those tables",
           name, input.name, type.scale, other.name);
    }
  }
}

std::optional<std::vector<SqlInput>> DecimalRoom::make(const SqlQuery& query, const std::vector<SqlInput>& given) {
  if (!query.unites_types) return std::nullopt;
  auto inputs = given;
  const auto text = to_lower(query.text);
  const auto may_be_read = [&](const Column& column) {
    return column.type.kind == TypeKind::decimal &&
           (query.has_star || text.contains(replace_all(to_lower(column.name), "\"", "\"\"")));
  };
  int largest_scale = 0;
  for (const auto& input : inputs) {
    for (const auto& column : input.schema) {
      if (may_be_read(column)) largest_scale = std::max(largest_scale, column.type.scale);
    }
  }
  bool has_narrowed = false;
  for (auto& input : inputs) {
    for (auto& column : input.schema) {
      if (!may_be_read(column)) continue;
      const int ample =
          column.type.precision == most_decimal_digits ? std::max(largest_scale, ample_scale) : largest_scale;
      for (const int room : std::set<int, std::greater<>>{ample, largest_scale}) {
        Column narrow = column;
        narrow.type.precision = std::max(most_decimal_digits - room + column.type.scale, 1);
        if (narrow.type.precision >= column.type.precision || !holds_every_value(narrow, input.parts)) continue;
        has_narrowed = true;
        column = std::move(narrow);
        break;
      }
      if (column.type.precision - column.type.scale + largest_scale > most_decimal_digits) {
        refuse_rounding(inputs, input, column);
      }
    }
  }
  return has_narrowed ? std::optional(std::move(inputs)) : std::nullopt;
}

}  // namespace tablecast::sql
