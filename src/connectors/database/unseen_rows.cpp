#include "connectors/database/unseen_rows.h"

#include <algorithm>
#include <numeric>

#include <xxhash.h>

#include "base/text.h"
#include "value/calendar.h"
#include "value/number_text.h"
#include "value/value_text.h"

namespace tablecast::connect::database {
namespace {

// A value is encoded alike after its column is widened, or given a time zone.
void encode(std::string& out, const Value& value) {
  if (const auto* decimal = value.as<Decimal>(); decimal != nullptr && decimal->digits.contains('.')) {
    out += decimal->digits.substr(0, decimal->digits.find_last_not_of('0') + 1);
    if (out.back() == '.') out.pop_back();
  } else if (const auto* moment = value.as<Moment>()) {
    append_integer(out, Int128{moment->ticks.seconds} * nanos_per_second + moment->ticks.nanos);
  } else if (const auto* date = value.as<Date>()) {
    append_integer(out, Int128{date->days} * seconds_per_day * nanos_per_second);
  } else if (const auto* binary = value.as<Bytes>()) {
    out += binary->bytes;
  } else {
    append_text(out, value);
  }
}

// The last two come as text where the column is overridden.
bool is_no_value(const Value& value) {
  const auto* text = value.as<Text>();
  return value.is_null() || (text != nullptr && (text->text.starts_with("0000-00-00") || text->text == "-infinity"));
}

bool has_all(const std::vector<std::string>& names, const std::vector<std::string>& wanted) {
  return std::ranges::all_of(wanted, [&](const std::string& name) { return std::ranges::contains(names, name); });
}

std::vector<std::size_t> places_of(const std::vector<std::string>& wanted, const std::vector<std::string>& names) {
  std::vector<std::size_t> places;
  for (const auto& name : wanted) {
    places.push_back(std::ranges::find(names, name) - names.begin());
    if (places.back() < names.size()) continue;
    fail(Code::invalid, "The cursor names '{}', but the result has no such column{}", name, suggestion(name, names));
  }
  return places;
}

// A time or a number stays the same row's when its column is overridden as text.
Value unspelled(const Value& value) {
  const auto* text = value.as<Text>();
  if (text == nullptr) return value;
  if (const auto moment = parse_moment(text->text)) return *moment;
  return Digits::parse(text->text) ? Decimal{text->text} : value;
}

}  // namespace

UnseenRows::UnseenRows(SeenRows earlier, std::vector<std::string> identity_columns, std::int64_t most_without_value,
                       db::RowSink& rows)
    : earlier_(std::move(earlier)),
      seen_{.identity_columns = std::move(identity_columns)},
      room_without_value_(most_without_value),
      rows_(rows),
      taken_(earlier_.hashes.size()) {}

std::optional<ColumnType> UnseenRows::override_for(std::string_view column) const {
  return column == flag_column ? ColumnType{TypeKind::int64} : rows_.override_for(column);
}

void UnseenRows::start(const Schema& schema) {
  const Schema own(schema.begin(), schema.end() - 1);
  rows_.start(own);
  row_.resize(schema.size());
  std::vector<std::string> names;
  auto& labels = seen_.columns;
  for (const auto& [name, type] : own) {
    names.push_back(name);
    // The database then spells its values, so they do not compare with those from before.
    labels.push_back(rows_.override_for(name) == ColumnType{TypeKind::string} ? name + " as text" : name);
  }
  identity_ = places_of(seen_.identity_columns, names);
  content_.resize(names.size());
  std::ranges::iota(content_, 0);
  if (earlier_.hashes.empty()) return;

  if (!has_all(names, earlier_.identity_columns)) {
    fail(Code::invalid,
         "The rows that were read are known by {}, and the result no longer has all of those. Select them for one more "
         "run, or read every row again with: tablecast fn update --reset-state",
         join(earlier_.identity_columns, ", "));
  }
  earlier_identity_ = places_of(earlier_.identity_columns, names);
  compares_content_ = has_all(labels, earlier_.columns);
  has_related_columns_ = compares_content_ || has_all(earlier_.columns, labels);
  if (compares_content_) {
    earlier_content_ = places_of(earlier_.columns, labels);
  } else {
    for (auto& row : earlier_.hashes) row.content = 0;
  }
}

void UnseenRows::read_row(const std::function<Value(std::size_t, Arena&)>& cell) {
  arena_.clear();
  std::size_t column = 0;
  try {
    for (; column < row_.size(); ++column) row_[column] = cell(column, arena_);
  } catch (const Error& error) {
    // The other sink gives the error its place and its cure.
    rows_.add([&](std::size_t i, Arena& /*arena*/) { return i < column ? row_[i] : throw error; });
    throw;
  }
}

std::uint64_t UnseenRows::hash(const Places& places, bool is_identity) {
  encoded_.clear();
  for (const auto place : places) {
    encode(encoded_, is_identity ? unspelled(row_[place]) : row_[place]);
    const std::uint64_t end = row_[place].is_null() ? UINT64_MAX : encoded_.size();
    encoded_.append(reinterpret_cast<const char*>(&end), sizeof end);
  }
  return XXH3_64bits(encoded_.data(), encoded_.size());
}

bool UnseenRows::take_earlier(const RowHash& row) {
  const auto& hashes = earlier_.hashes;
  const std::size_t first = std::ranges::lower_bound(hashes, row) - hashes.begin();
  if (first < hashes.size() && first + taken_[first] < hashes.size() && hashes[first + taken_[first]] == row) {
    ++taken_[first];
    ++unchanged_;
    return true;
  }
  if (!std::ranges::binary_search(hashes, row.identity, {}, &RowHash::identity)) return false;
  ++changed_;
  if (compares_content_) return false;
  fail(Code::invalid,
       "A column has gone or become text, and several rows have the same {}, so the new ones cannot be told from those "
       "that were read. Give the cursor keys that are unique, and run it once with the earlier columns",
       join(earlier_.identity_columns, ", "));
}

void UnseenRows::add(const std::function<Value(std::size_t, Arena&)>& cell) {
  read_row(cell);
  const bool has_no_value = is_no_value(row_[identity_.front()]);
  if (has_no_value && --room_without_value_ < 0) {
    fail(Code::too_large,
         "Too many rows have no '{0}', and every run would have to read them all. Select a value for them and make it "
         "the cursor, as in coalesce({0}, created_at)",
         seen_.identity_columns.front());
  }
  const bool is_kept = has_no_value || std::get<Integer>(row_.back()).number != 0;
  if (is_kept) seen_.hashes.push_back({hash(identity_, true), hash(content_, false)});
  if (!earlier_.hashes.empty()) {
    const bool is_hashed = is_kept && earlier_identity_ == identity_ && earlier_content_ == content_;
    const auto row =
        is_hashed ? seen_.hashes.back()
                  : RowHash{hash(earlier_identity_, true), compares_content_ ? hash(earlier_content_, false) : 0};
    if (take_earlier(row)) return;
  }
  rows_.add([this](std::size_t column, Arena& /*arena*/) { return row_[column]; });
}

bool UnseenRows::finds_all_changed() const {
  constexpr std::int64_t several = 3;
  return unchanged_ == 0 && changed_ >= several;
}

SeenRows UnseenRows::finish() {
  std::ranges::sort(seen_.hashes);
  return std::move(seen_);
}

}  // namespace tablecast::connect::database
