#include "db/mysql/reader.h"

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "db/growing_type.h"
#include "db/mysql/frame_types.h"
#include "value/calendar.h"
#include "value/convert.h"

namespace tablecast::db::mysql {

namespace {

constexpr unsigned binary_charset = 63;

ColumnType decimal_type(const MYSQL_FIELD& field) {
  const auto scale = static_cast<int>(field.decimals);
  const int precision = static_cast<int>(field.length) - (scale > 0 ? 1 : 0) - ((field.flags & UNSIGNED_FLAG) ? 0 : 1);
  // A computed column, such as the SUM of a BIGINT, claims far more digits than its values have.
  const bool is_computed = field.org_name_length == 0 || field.db_length == 0;
  if (precision > 38 && !is_computed) return {TypeKind::string};
  if ((precision > 38 && scale > 18) || scale > 38) return growing_decimal();
  return {TypeKind::decimal, std::clamp(precision, std::max(scale, 1), 38), scale};
}

ColumnType frame_type(const MYSQL_FIELD& field) {
  if (auto type = shared_frame_type(field.type, (field.flags & UNSIGNED_FLAG) != 0, field.length))
    return std::move(*type);
  switch (field.type) {
    case MYSQL_TYPE_NULL: return {TypeKind::null};
    case MYSQL_TYPE_DECIMAL:
    case MYSQL_TYPE_NEWDECIMAL: return decimal_type(field);
    default: return {field.charsetnr == binary_charset ? TypeKind::binary : TypeKind::string};
  }
}

enum_field_types buffer_type(const MYSQL_FIELD& field, bool as_text) {
  switch (field.type) {
    case MYSQL_TYPE_TINY:
    case MYSQL_TYPE_SHORT:
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_LONG:
    case MYSQL_TYPE_LONGLONG:
    case MYSQL_TYPE_YEAR: return MYSQL_TYPE_LONGLONG;
    case MYSQL_TYPE_FLOAT:
    case MYSQL_TYPE_DOUBLE:
    case MYSQL_TYPE_BIT: return field.type;
    case MYSQL_TYPE_DATE:
    case MYSQL_TYPE_TIME:
    case MYSQL_TYPE_DATETIME:
    case MYSQL_TYPE_TIMESTAMP: return as_text ? MYSQL_TYPE_STRING : field.type;
    default: return MYSQL_TYPE_STRING;
  }
}

// A stored BIT comes as its bytes, and a computed one as those or as decimal digits. The field does not say which; only
// a stored one names its database, also behind a view. IF gives neither spelling: it recodes the bytes as text.
Integer bits_value(const MYSQL_FIELD& field, std::string_view bytes) {
  const auto raw = std::ranges::fold_left(bytes.substr(0, 8), Int128{0},
                                          [](Int128 sum, unsigned char byte) { return sum << 8 | byte; });
  const auto fits = [&](Int128 number) { return number >> std::min<unsigned long>(field.length, 64) == 0; };
  const bool may_be_raw = bytes.size() == (field.length + 7) / 8 && fits(raw);
  if (may_be_raw && field.db_length != 0) return {raw};
  const auto digits = Digits::parse(bytes);
  const bool may_be_text = digits && bytes.size() <= 20 && !bytes.contains('.') && fits(digits->unscaled(0));
  if (may_be_raw == may_be_text) {
    fail(Code::invalid,
         "MySQL does not say how it spelled this computed BIT. Add '+ 0' to it, or to the view's column");
  }
  return {may_be_raw ? raw : digits->unscaled(0)};
}

// The memory that one parameter or result column is bound to.
struct Cell {
  enum_field_types type = MYSQL_TYPE_STRING;
  bool is_unsigned = false;
  std::int64_t integer = 0;
  float single = 0;
  double real = 0;
  MYSQL_TIME time{};
  std::string bytes;
  unsigned long length = 0;
  my_bool is_null = 0;

  bool holds_bytes() const {
    return type == MYSQL_TYPE_STRING || type == MYSQL_TYPE_NEWDECIMAL || type == MYSQL_TYPE_BIT;
  }

  MYSQL_BIND binding() {
    MYSQL_BIND bind{
        .length = &length, .is_null = &is_null, .buffer = &time, .buffer_length = bytes.size(), .buffer_type = type};
    bind.is_unsigned = is_unsigned ? 1 : 0;
    if (type == MYSQL_TYPE_LONGLONG) bind.buffer = &integer;
    if (type == MYSQL_TYPE_FLOAT) bind.buffer = &single;
    if (type == MYSQL_TYPE_DOUBLE) bind.buffer = &real;
    if (holds_bytes()) bind.buffer = bytes.data();
    return bind;
  }
};

Cell parameter(const Value& value) {
  Arena arena;
  if (value.as<bool>() || value.as<Integer>()) {
    const auto number = to_integer(value, INT64_MIN, UINT64_MAX, arena);
    return {
        .type = MYSQL_TYPE_LONGLONG, .is_unsigned = number > INT64_MAX, .integer = static_cast<std::int64_t>(number)};
  }
  if (const auto* real = value.as<double>()) return {.type = MYSQL_TYPE_DOUBLE, .real = *real};
  if (value.as<Date>() || value.as<Moment>()) {
    const auto moment = to_moment(value);
    const auto [year, month, day] = civil_date(day_of(moment));
    const auto seconds = static_cast<unsigned>(time_of(moment).seconds);
    return {.type = value.as<Date>() ? MYSQL_TYPE_DATE : MYSQL_TYPE_DATETIME,
            .time = {static_cast<unsigned>(year), month, day, seconds / 3600, seconds / 60 % 60, seconds % 60,
                     static_cast<unsigned long>(moment.nanos / 1000)}};
  }
  const auto text = to_text(value, arena);
  return {.type = value.as<Decimal>() ? MYSQL_TYPE_NEWDECIMAL : MYSQL_TYPE_STRING,
          .bytes = std::string(text),
          .length = text.size()};
}

class Reader {
 public:
  explicit Reader(Client& client) : client_(client), statement_(mysql_stmt_init(client.handle()), mysql_stmt_close) {
    if (!statement_) fail(Code::unavailable, "The MySQL client is out of memory");
  }
  ~Reader() {
    client_.wait([&] { statement_.reset(); });
  }

  void run(const BoundQuery& query) {
    const auto text = query.text([](std::size_t /*position*/) { return "?"; });
    check(client_.wait([&] { return mysql_stmt_prepare(statement_.get(), text.data(), text.size()); }));
    if (mysql_stmt_param_count(statement_.get()) != query.values.size())
      fail(Code::invalid, "Write each parameter as :name");
    // Before it runs: DDL would end the read-only transaction, and then succeed.
    if (mysql_stmt_field_count(statement_.get()) == 0) fail(Code::invalid, "It must return rows, as SELECT does");
    for (const auto& value : query.values) cells_.push_back(parameter(value));
    check(mysql_stmt_bind_param(statement_.get(), bindings().data()));
    check(client_.wait([&] { return mysql_stmt_execute(statement_.get()); }));
  }

  std::int64_t stream(RowSink& sink) {
    sink.start(bind_result(sink));
    const std::function<Value(std::size_t, Arena&)> cell = [&](std::size_t column, Arena& /*arena*/) {
      return value(column);
    };
    while (fetch()) sink.add(cell);
    return impossible_dates_;
  }

 private:
  void check(int status) const {
    if (status != 0) client_.throw_error(mysql_stmt_errno(statement_.get()), mysql_stmt_error(statement_.get()));
  }

  std::vector<MYSQL_BIND> bindings() {
    std::vector<MYSQL_BIND> bindings(cells_.size());
    std::ranges::transform(cells_, bindings.begin(), &Cell::binding);
    return bindings;
  }

  Schema bind_result(const RowSink& sink) {
    constexpr std::size_t first_buffer_bytes = 256;
    fields_ = {mariadb_stmt_fetch_fields(statement_.get()), mysql_stmt_field_count(statement_.get())};
    cells_.clear();
    Schema schema;
    for (auto& field : fields_) {
      // The library would call through a null pointer to fetch it.
      if (static_cast<unsigned>(field.type) == vector_type) field.type = MYSQL_TYPE_BLOB;
      schema.push_back({std::string(field.name, field.name_length), frame_type(field)});
      const auto wanted = sink.override_for(schema.back().name);
      cells_.push_back({.type = buffer_type(field, wanted && wanted->kind == TypeKind::string),
                        .is_unsigned = (field.flags & UNSIGNED_FLAG) != 0,
                        .bytes = std::string(first_buffer_bytes, '\0')});
    }
    check(mysql_stmt_bind_result(statement_.get(), bindings().data()));
    return schema;
  }

  bool fetch() {
    const int status = client_.wait([&] { return mysql_stmt_fetch(statement_.get()); });
    if (status == MYSQL_NO_DATA) return false;
    if (status != MYSQL_DATA_TRUNCATED) check(status);
    bool has_grown = false;
    for (unsigned i = 0; i < cells_.size(); ++i) {
      auto& cell = cells_[i];
      if (cell.is_null != 0 || !cell.holds_bytes() || cell.length <= cell.bytes.size()) continue;
      cell.bytes.resize(cell.length);
      auto binding = cell.binding();
      check(mysql_stmt_fetch_column(statement_.get(), &binding, i, 0));
      has_grown = true;
    }
    if (has_grown) check(mysql_stmt_bind_result(statement_.get(), bindings().data()));
    return true;
  }

  Value value(std::size_t column) {
    const auto& cell = cells_[column];
    if (cell.is_null != 0) return Null{};
    if (cell.type == MYSQL_TYPE_BIT) return bits_value(fields_[column], {cell.bytes.data(), cell.length});
    if (cell.holds_bytes()) return bytes_value(fields_[column], {cell.bytes.data(), cell.length});
    if (cell.type == MYSQL_TYPE_FLOAT) return cell.single;
    if (cell.type == MYSQL_TYPE_DOUBLE) return cell.real;
    if (cell.type != MYSQL_TYPE_LONGLONG) return time_value(cell);
    return cell.is_unsigned ? Integer{std::bit_cast<std::uint64_t>(cell.integer)} : Integer{cell.integer};
  }

  static Value bytes_value(const MYSQL_FIELD& field, std::string_view bytes) {
    if (field.type == MYSQL_TYPE_NEWDECIMAL || field.type == MYSQL_TYPE_DECIMAL) {
      // ZEROFILL pads it.
      while (bytes.size() > 1 && bytes[0] == '0' && bytes[1] != '.') bytes.remove_prefix(1);
      if (Digits::parse(bytes)) return Decimal{bytes};
    }
    // Whether binary may be taken as text is left to the store's check for UTF-8.
    return Text{bytes};
  }

  Value time_value(const Cell& cell) {
    const auto& time = cell.time;
    Ticks ticks{std::int64_t{time.hour} * 3600 + time.minute * 60 + time.second, std::int64_t(time.second_part) * 1000};
    if (cell.type == MYSQL_TYPE_TIME) return Duration{time.neg != 0 ? ticks.negated() : ticks};
    const auto date = date_of({static_cast<int>(time.year), time.month, time.day});
    if (!date) {
      ++impossible_dates_;
      return Null{};
    }
    if (cell.type == MYSQL_TYPE_DATE) return *date;
    ticks.seconds += date->days * seconds_per_day;
    return Moment{ticks, cell.type == MYSQL_TYPE_TIMESTAMP};
  }

  Client& client_;
  std::unique_ptr<MYSQL_STMT, my_bool (*)(MYSQL_STMT*)> statement_;
  std::span<MYSQL_FIELD> fields_;
  std::vector<Cell> cells_;
  std::int64_t impossible_dates_ = 0;
};

}  // namespace

std::int64_t read_query(Client& client, const BoundQuery& query, RowSink& sink) {
  Reader reader(client);
  reader.run(query);
  try {
    return reader.stream(sink);
  } catch (...) {
    client.abandon();
    throw;
  }
}

std::string impossible_dates_warning(std::int64_t count) {
  return formatted("Read {} as null, such as 0000-00-00", counted(count, "impossible date"));
}

}  // namespace tablecast::db::mysql
