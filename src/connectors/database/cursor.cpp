#include "connectors/database/cursor.h"

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "connectors/database/unseen_rows.h"
#include "value/calendar.h"
#include "value/number_text.h"

namespace tablecast::connect::database {
namespace {

using namespace std::chrono_literals;
using Kind = CursorValue::Kind;

constexpr std::size_t most_remembered_rows = 500'000;  // LIMIT
constexpr std::size_t first_window_rows = 10'000;      // LIMIT
constexpr std::size_t most_marks = 200;                // LIMIT
constexpr std::string_view start_again = "read every row again with: tablecast fn update --reset-state";

// Takes the rows of a query whose columns are a cursor's value and a flag.
class ValueSink final : public db::RowSink {
 public:
  using Visitor = std::function<void(std::optional<CursorValue>, bool)>;

  explicit ValueSink(Visitor visit) : visit_(std::move(visit)) {}

  std::optional<ColumnType> override_for(std::string_view /*column*/) const override { return std::nullopt; }

  void start(const Schema& schema) override {
    using enum TypeKind;
    const auto& [name, type] = schema.front();
    if (std::ranges::contains(std::array{boolean, binary, time, duration, list, structure}, type.kind)) {
      fail(Code::invalid, "The cursor's column '{}' is {}. It must be a number, a date, a timestamp or text", name,
           to_string(type));
    }
    is_decimal_ = type.kind == decimal;
  }

  void add(const std::function<Value(std::size_t, Arena&)>& cell) override {
    arena_.clear();
    auto value = value_in(cell);
    visit_(std::move(value), std::get<Integer>(cell(1, arena_)).number != 0);
  }

 private:
  std::optional<CursorValue> value_in(const std::function<Value(std::size_t, Arena&)>& cell) {
    try {
      const auto value = cell(0, arena_);
      if (is_decimal_ && value.as<Text>() && !Digits::parse(value.as<Text>()->text)) return std::nullopt;
      return CursorValue::of(value);
    } catch (const Error& error) {
      if (error.code() != Code::invalid) throw;
      return std::nullopt;  // Such as 'infinity'. Whether the frame can hold it is found out when the rows are read.
    }
  }

  Visitor visit_;
  Arena arena_;
  bool is_decimal_ = false;
};

// Some databases keep times as text.
std::optional<Moment> moment_of(const CursorValue& value) {
  return value.is_time() || value.kind == Kind::text ? parse_moment(value.text) : std::nullopt;
}

// Rows that are yet to be written would sort below such a value.
bool is_in_the_future(const CursorValue& value) {
  constexpr auto latest_zone = 14h;
  constexpr auto earliest_zone = -12h;
  const auto moment = moment_of(value);
  if (!moment) return false;
  const bool is_day = !value.text.contains(':');
  const auto present = now() + (is_day ? earliest_zone : moment->zoned ? 0h : latest_zone);
  return std::chrono::sys_seconds(std::chrono::seconds(moment->ticks.seconds)) > present;
}

// A wall clock shows an hour twice when it is put back. The column's zone is unknown, so any zone counts.
Moment before_repeated_hour(Moment moment) {
  using namespace std::chrono;
  if (moment.zoned) return moment;
  const local_seconds wall_clock{seconds(moment.ticks.seconds)};
  for (const auto& zone : get_tzdb().zones) {
    const auto info = zone.get_info(wall_clock);
    if (info.result != local_info::ambiguous) continue;
    moment.ticks = {
        std::min(moment.ticks.seconds, (info.second.begin + info.second.offset).time_since_epoch().count())};
  }
  return moment;
}

CursorValue before_repeated_hour(CursorValue value) {
  const auto moment = moment_of(value);
  if (!moment || !value.text.contains(':')) return value;
  const auto start = before_repeated_hour(*moment);
  if (start.ticks.seconds == moment->ticks.seconds && start.ticks.nanos == moment->ticks.nanos) return value;
  // Text must keep its own mark between the date and the time, to sort as it did.
  constexpr std::size_t date_size = 10;
  auto text = CursorValue::of(start).value().text;
  text[date_size] = value.text[date_size];
  return {value.kind, std::move(text)};
}

}  // namespace

Cursor Cursor::parse(const JsonObject& json) {
  json.allow_only({"column", "keys", "lookback"});
  const auto text = json.text("lookback");
  const auto lookback = text == "0s" ? 0s : tablecast::parse_duration(text);
  if (!lookback) fail(Code::invalid, "'lookback' must be a duration such as 30s, 10m or 2h, not '{}'", text);
  Cursor cursor{json.text("column"), json.texts("keys"), *lookback};
  if (cursor.column.empty()) fail(Code::invalid, "'column' must name a column of the result");
  return cursor;
}

OpenTransactions OpenTransactions::list(db::SqlSession& database, const db::CursorDialect& dialect) {
  OpenTransactions open{now()};
  if (dialect.list_transactions.empty()) return open;
  try {
    for (auto& row : database.select(std::string(dialect.list_transactions))) open.names.push_back(std::move(row[0]));
  } catch (const db::SqlError& error) {
    if (error.is_passing() || dialect.begin_dirty_read.empty()) throw;
    open.are_hidden = true;
  }
  return open;
}

// A statement around the user's query, whose result it calls "q". It must not outlive what it binds.
class CursorRead::Statement {
 public:
  explicit Statement(const CursorRead& read) : read_(read) {}

  Statement& add(std::string_view text) {
    bound_.pieces.back() += text;
    return *this;
  }

  Statement& from_query() {
    add(" FROM (\n").add(read_.query_.pieces.front());
    for (std::size_t i = 0; i < read_.query_.values.size(); ++i) {
      bind(read_.query_.values[i]).add(read_.query_.pieces[i + 1]);
    }
    return add("\n) AS q WHERE ");
  }

  // With no value to compare with, `otherwise`.
  Statement& compare(std::string_view comparison, const std::optional<CursorValue>& value, bool otherwise) {
    if (!value) return add(otherwise ? read_.column_ + " IS NOT NULL" : "1 = 0");
    return add(formatted("{} {} ", read_.column_, comparison)).bind(value->value());
  }

  Statement& in_window(const std::optional<CursorValue>& floor) {
    if (!floor) return add("1 = 1");
    compare(">", floor, true).add(formatted(" OR {} IS NULL", read_.column_));
    if (floor->is_time()) add(formatted(" OR {} {}", read_.column_, read_.dialect_.is_no_time));
    return *this;
  }

  Statement& as_flag() { return add(formatted(" THEN 1 ELSE 0 END AS {}", flag_column)); }
  void read(db::RowSink& sink) const { read_.database_.read(bound_, sink); }

 private:
  Statement& bind(const Value& value) {
    bound_.values.push_back(value);
    bound_.pieces.emplace_back();
    return *this;
  }

  const CursorRead& read_;
  db::BoundQuery bound_{.pieces = {"SELECT "}};
};

CursorRead::CursorRead(const Session& session, db::SqlSession& database, const db::CursorDialect& dialect,
                       const Cursor& cursor, db::BoundQuery query, std::string origin,
                       std::optional<CursorState> earlier, const OpenTransactions& open)
    : session_(session),
      database_(database),
      dialect_(dialect),
      cursor_(cursor),
      query_(std::move(query)),
      column_("q." + database.quoted(cursor.column)),
      state_(std::move(earlier).value_or(CursorState{.column = cursor.column, .origin = origin})),
      has_new_origin_(state_.origin != origin),
      has_open_work_(!open.names.empty()) {
  if (state_.column != cursor.column) {
    fail(Code::invalid, "The cursor was on '{}', which does not say what has been read by '{}'. Change it back, or {}",
         state_.column, cursor.column, start_again);
  }
  state_.origin = std::move(origin);
  pass_marks(open);
  if (!open.are_hidden) return;
  for (const auto& statement : dialect.begin_dirty_read) database.execute(statement);
  dirty_window_ = highest(state_.floor, most_remembered_rows + 1);
  database.execute("ROLLBACK");
}

void CursorRead::pass_marks(const OpenTransactions& open) {
  auto& marks = state_.marks;
  std::optional<std::ptrdiff_t> last_passed;
  for (std::ptrdiff_t i = 0; i < std::ssize(marks); ++i) {
    auto& [time, value, waits_for] = marks[i];
    if (!waits_for && time + cursor_.lookback > open.time) continue;
    if (!waits_for) waits_for = open.names;
    std::erase_if(*waits_for, [&](const std::string& name) { return !std::ranges::contains(open.names, name); });
    if (waits_for->empty()) last_passed = i;
  }
  if (!last_passed) return;
  marks.erase(marks.begin(), marks.begin() + *last_passed);
  passed_ = before_repeated_hour(marks.front().value);
}

CursorRead::Entries CursorRead::highest(const std::optional<CursorValue>& floor, std::size_t limit) {
  Entries entries;
  ValueSink sink([&](std::optional<CursorValue> value, bool flag) { entries.push_back({std::move(value), flag}); });
  Statement statement(*this);
  statement.add(column_).add(", CASE WHEN ").compare("<", passed_, false).as_flag();
  statement.from_query().compare(">", floor, true).add(formatted(" ORDER BY {} DESC LIMIT {}", column_, limit));
  statement.read(sink);
  return entries;
}

std::int64_t CursorRead::count_from(const std::optional<CursorValue>& first) {
  std::int64_t count = 0;
  ValueSink sink([&](const std::optional<CursorValue>& value, bool /*flag*/) {
    count = parse_integer(value.value().text).value();
  });
  Statement statement(*this);
  statement.add("count(*), 0").from_query().compare(">=", first, true).add(" AND ").compare("<=", state_.floor, true);
  statement.read(sink);
  return count;
}

void CursorRead::check_counted_rows() {
  const auto late = count_from(state_.counted->first) - state_.counted->count;
  if (late <= 0) return;
  fail(Code::invalid,
       "{} arrived with '{}' at or below {}, among more than the {} rows that a cursor remembers, and cannot be told "
       "from those. Choose a column with fewer ties, or run more often, and {}",
       counted(late, "row"), cursor_.column, state_.floor.value().text, most_remembered_rows, start_again);
}

void CursorRead::check_order(const Entries& window) {
  const auto is_number = [](const Entry& entry) {
    return entry.value && entry.value->kind == Kind::text && Digits::parse(entry.value->text);
  };
  const auto is_misplaced = [](const Entry& above, const Entry& below) {
    return Digits::parse(above.value->text)->whole.size() < Digits::parse(below.value->text)->whole.size();
  };
  if (std::ranges::all_of(window, is_number)) {
    if (const auto found = std::ranges::adjacent_find(window, is_misplaced); found != window.end()) {
      fail(Code::invalid, "The cursor's column '{}' is text, in which {} sorts after {}. Cast it to a number",
           cursor_.column, found[0].value->text, found[1].value->text);
    }
  }
}

// The window's rows may have been deleted, or the values may have started again. A rise from there tells which.
void CursorRead::check_fallen() {
  const auto& floor = state_.floor.value().text;
  if (state_.has_fallen && !highest(state_.fallen_to, 1).empty()) {
    fail(Code::invalid,
         "New rows have '{}' at or below {}, which the cursor has passed, as in a table that was refilled or restored. "
         "To get them, {}",
         cursor_.column, floor, start_again);
  }
  const auto top = highest(std::nullopt, 1);
  state_.fallen_to = top.empty() ? std::nullopt : top[0].value;
  state_.has_fallen = top.empty() || state_.fallen_to;
  if (!state_.fallen_to || state_.fallen_to == state_.floor) return;
  warnings_.push_back(formatted(
      "The highest '{}' has fallen to {}, and only rows above {} are read. If the table was refilled or restored, {}",
      cursor_.column, state_.fallen_to->text, floor, start_again));
}

// Returns whether an uncommitted row lies below `passed_`.
bool CursorRead::note_uncommitted(const Entries& window) {
  if (dirty_window_.empty()) return false;
  std::unordered_map<std::string_view, std::int64_t> committed;
  for (const auto& entry : window) {
    if (entry.value) ++committed[entry.value->text];
  }
  bool is_late = false;
  for (const auto& [value, is_passed] : dirty_window_) {
    if (!value || --committed[value->text] >= 0) continue;
    has_open_work_ = true;
    is_late |= is_passed;
  }
  return is_late;
}

// Nothing says where the cursor stood before the first read, and the whole table would be a costly guess.
std::size_t CursorRead::first_window_size(const Entries& window, const CursorValue& newest) const {
  auto earliest = moment_of(newest);
  if (earliest) {
    earliest->ticks.seconds -= cursor_.lookback.count();
    earliest = before_repeated_hour(*earliest);
  }
  std::size_t size = std::ranges::find(window, newest, &Entry::value) - window.begin() + first_window_rows;
  for (; size < window.size(); ++size) {
    const auto& value = window[size].value;
    if (!value || value == window[size - 1].value) continue;
    const auto moment = moment_of(*value);
    if (!earliest || !moment || moment->ticks.seconds < earliest->ticks.seconds) break;
  }
  return std::min(size, window.size());
}

// The floor is the highest value that leaves the window, not the lowest that stays, so that rows may fill the gap.
void CursorRead::raise_floor(const Entries& window, const CursorValue* newest) {
  if (note_uncommitted(window)) passed_.reset();
  std::size_t size = window.size();
  if (passed_ && !window.empty() && !window.front().is_passed) {
    size = std::ranges::find_if(window, &Entry::is_passed) - window.begin();
  } else if (!state_.floor && state_.marks.empty() && newest != nullptr && !has_open_work_) {
    size = first_window_size(window, *newest);
  }

  auto& counted = state_.counted;
  if (size > most_remembered_rows) {
    if (!counted) counted = {.first = state_.floor};
    state_.floor = window[most_remembered_rows].value;
    if (!state_.floor) fail(Code::too_large, "Too many rows have an infinite or impossible '{}'", cursor_.column);
    session_.log(formatted("The cursor remembers {} rows, and only counts those up to {}", most_remembered_rows,
                           state_.floor->text));
  } else if (size < window.size() && window[size].value) {
    state_.floor = window[size].value;
    counted.reset();
  }
  if (!counted) return;
  if (passed_) counted->first = passed_;
  counted->count = count_from(counted->first);
}

void CursorRead::add_mark(const CursorValue& newest) {
  auto& marks = state_.marks;
  if (!marks.empty() && marks.back().value == newest) return;
  // Dropping a mark only makes the floor rise later.
  if (marks.size() >= most_marks) {
    for (std::ptrdiff_t i = 1; i < std::ssize(marks); ++i) marks.erase(marks.begin() + i);
  }
  marks.push_back({now(), newest});
}

CursorState CursorRead::read(db::RowSink& rows) {
  const auto floor = state_.floor;
  if (state_.counted) check_counted_rows();
  if (has_new_origin_) {
    state_.marks.clear();  // They may be of other data.
    passed_.reset();
  }
  const auto window = highest(floor, most_remembered_rows + 1);
  check_order(window);
  if (window.empty() && floor && !state_.counted && !has_new_origin_) {
    check_fallen();
  } else {
    state_.has_fallen = false;
  }
  const auto top =
      std::ranges::find_if(window, [](const Entry& entry) { return entry.value && !is_in_the_future(*entry.value); });
  const CursorValue* newest = top == window.end() ? nullptr : &*top->value;
  raise_floor(window, newest);
  if (newest != nullptr) add_mark(*newest);
  if (floor) session_.log(formatted("The cursor reads the rows with '{}' above {}", cursor_.column, floor->text));

  std::vector<std::string> identity{cursor_.column};
  identity.append_range(cursor_.keys);
  UnseenRows unseen(std::move(state_.seen), std::move(identity), most_remembered_rows, rows);
  Statement statement(*this);
  statement.add("q.*, CASE WHEN ").in_window(state_.floor).as_flag().from_query().in_window(floor).read(unseen);
  state_.seen = unseen.finish();

  if (has_new_origin_ && !unseen.continues_earlier_rows() && (floor || unseen.left_out() > 0)) {
    fail(Code::invalid,
         "The query or the connection has changed, and its newest rows are not those that the cursor last read. Change "
         "it back, or {}",
         start_again);
  }
  if (has_new_origin_ && floor) {
    warnings_.push_back(
        formatted("The query or the connection has changed. The cursor goes on above {}; for the rows "
                  "up to there, {}",
                  floor->text, start_again));
  } else if (!has_new_origin_ && unseen.finds_all_changed()) {
    warnings_.push_back(
        formatted("Every row that was read again has changed, though its '{}' has not, and so comes again. Leave a "
                  "column such as "
                  "now() out of the query. If the table was refilled, {}",
                  cursor_.column, start_again));
  }
  return std::move(state_);
}

}  // namespace tablecast::connect::database
