#include "connectors/cdc/mysql/table_map.h"

#include <algorithm>
#include <ranges>

#include "db/mysql/frame_types.h"
#include "db/mysql/reader.h"

namespace tablecast::connect::mysql {
namespace {

constexpr std::size_t most_columns = 4096;  // The server's own limit.

enum Field : std::uint8_t {
  signedness = 1,
  usual_charset,
  each_charset,
  names,
  set_labels,
  enum_labels,
  whole_key = 8,
  prefix_key,
  usual_label_charset,
  each_label_charset,
};

void read_sizes(LogColumn& column, ByteReader& in) {
  switch (column.type) {
    case MYSQL_TYPE_TINY:
    case MYSQL_TYPE_SHORT:
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_LONG:
    case MYSQL_TYPE_LONGLONG:
    case MYSQL_TYPE_YEAR:
    case MYSQL_TYPE_DATE: return;
    case MYSQL_TYPE_FLOAT:
    case MYSQL_TYPE_DOUBLE:
    case MYSQL_TYPE_BLOB:
    case MYSQL_TYPE_JSON:
    case MYSQL_TYPE_GEOMETRY:
    case db::mysql::vector_type: column.size = in.byte(); return;
    case MYSQL_TYPE_TIME2:
    case MYSQL_TYPE_DATETIME2:
    case MYSQL_TYPE_TIMESTAMP2:
      column.decimals = in.byte();
      if (column.decimals > 6) damaged("a time has too many decimals");
      return;
    case MYSQL_TYPE_VARCHAR: column.size = in.little_endian(2); return;
    case MYSQL_TYPE_BIT:
      column.size = in.byte();
      column.size += 8 * in.byte();
      return;
    case MYSQL_TYPE_NEWDECIMAL:
      column.size = in.byte();
      column.decimals = in.byte();
      return;
    case MYSQL_TYPE_STRING: {
      // The real type, which lends two of its bits to the size.
      const unsigned type = in.byte();
      column.size = in.byte() | (~type & 0x30) << 4;
      column.type = type | 0x30;
      if (column.type != MYSQL_TYPE_STRING && column.type != MYSQL_TYPE_ENUM && column.type != MYSQL_TYPE_SET) {
        damaged("a string column has an unknown type");
      }
      return;
    }
    default:
      fail(Code::diverged,
           "The log has a column of type {}, which cannot be decoded. Remove MariaDB's COMPRESSED from a column, or "
           "rebuild a table whose times are in an old format with ALTER TABLE ... FORCE",
           column.type);
  }
}

// Most of the optional fields have an entry only for the columns of certain types.
using Columns = std::vector<LogColumn*>;

Columns of_types(std::vector<LogColumn>& columns, std::initializer_list<unsigned> types) {
  Columns found;
  for (auto& column : columns) {
    if (std::ranges::contains(types, column.type)) found.push_back(&column);
  }
  return found;
}

template <typename Items>
auto& item(Items& items, std::uint64_t index) {
  if (index >= items.size()) damaged("a table's description names a column that it lacks");
  return items[index];
}

void read_charsets(const Columns& columns, ByteReader in, bool has_usual, Charsets& charsets) {
  const auto next = [&] {
    auto& charset = charsets.of(in.packed());
    return charset.is_binary() ? nullptr : &charset;
  };
  Charset* usual = has_usual ? next() : nullptr;
  for (auto* column : columns) column->charset = has_usual ? usual : next();
  while (!in.empty()) {
    auto* exception = item(columns, in.packed());
    exception->charset = next();
  }
}

void read_labels(const Columns& columns, ByteReader in) {
  for (auto* column : columns) {
    for (auto count = in.packed(); count > 0; --count) column->labels.emplace_back(in.packed_bytes());
  }
}

void read_field(std::vector<LogColumn>& columns, unsigned field, ByteReader in, bool is_mariadb, Charsets& charsets) {
  switch (field) {
    case signedness: {
      const auto numbers =
          of_types(columns, {MYSQL_TYPE_TINY, MYSQL_TYPE_SHORT, MYSQL_TYPE_INT24, MYSQL_TYPE_LONG, MYSQL_TYPE_LONGLONG,
                             MYSQL_TYPE_YEAR, MYSQL_TYPE_FLOAT, MYSQL_TYPE_DOUBLE, MYSQL_TYPE_NEWDECIMAL});
      const auto bits = in.take((numbers.size() + 7) / 8);
      for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i]->is_unsigned = (bits[i / 8] & 0x80 >> i % 8) != 0;
      return;
    }
    case usual_charset:
    case each_charset:
      return read_charsets(of_types(columns, {MYSQL_TYPE_STRING, MYSQL_TYPE_VARCHAR, MYSQL_TYPE_BLOB,
                                              is_mariadb ? unsigned{MYSQL_TYPE_GEOMETRY} : db::mysql::vector_type}),
                           in, field == usual_charset, charsets);
    case usual_label_charset:
    case each_label_charset:
      return read_charsets(of_types(columns, {MYSQL_TYPE_ENUM, MYSQL_TYPE_SET}), in, field == usual_label_charset,
                           charsets);
    case names:
      for (auto& column : columns) column.name = in.packed_bytes();
      return;
    case set_labels: return read_labels(of_types(columns, {MYSQL_TYPE_SET}), in);
    case enum_labels: return read_labels(of_types(columns, {MYSQL_TYPE_ENUM}), in);
    case whole_key:
    case prefix_key:
      while (!in.empty()) {
        item(columns, in.packed()).is_key = true;
        if (field == prefix_key) in.packed();
      }
      return;
    default: return;
  }
}

ColumnType frame_type(const LogColumn& column) {
  if (auto type = db::mysql::shared_frame_type(column.type, column.is_unsigned, column.size)) return std::move(*type);
  if (column.type == MYSQL_TYPE_NEWDECIMAL) {
    if (column.size > 38) return {TypeKind::string};
    return {TypeKind::decimal, static_cast<int>(column.size), static_cast<int>(column.decimals)};
  }
  return {column.charset || column.disguise != Disguise::none ? TypeKind::string : TypeKind::binary};
}

}  // namespace

std::vector<LogColumn> read_table_map(ByteReader in, const WatchedTable& table, bool is_mariadb, Charsets& charsets) {
  std::vector<LogColumn> columns;
  const auto types = in.packed_bytes();
  if (types.empty() || types.size() > most_columns) damaged("a table has an impossible number of columns");
  for (const unsigned char type : types) columns.push_back({.type = type});
  ByteReader sizes(in.packed_bytes());
  for (auto& column : columns) read_sizes(column, sizes);
  in.take((columns.size() + 7) / 8);  // Which may be null.
  while (!in.empty()) {
    const auto field = in.byte();
    read_field(columns, field, ByteReader(in.packed_bytes()), is_mariadb, charsets);
  }

  const auto logged = columns | std::views::transform(&LogColumn::name) | std::ranges::to<std::vector>();
  const auto current = table.current.schema | std::views::transform(&Column::name) | std::ranges::to<std::vector>();
  Arena arena;
  for (auto& column : columns) {
    if (column.name.empty()) {
      fail(Code::diverged, "A change was logged without column names, while binlog_row_metadata was not FULL");
    }
    column.is_hidden =
        table.choices.leaves_out(column.name, logged, current) ||
        (is_mariadb && column.name.starts_with("DB_ROW_HASH_") && !std::ranges::contains(current, column.name));
    if (column.is_hidden) {  // Read as plain bytes, which nothing can be wrong with.
      column.charset = nullptr;
      if (column.type == MYSQL_TYPE_JSON) column.type = MYSQL_TYPE_BLOB;
    }
    column.wanted = table.choices.override_for(column.name);
    for (auto& label : column.labels) {
      if (column.charset) label = std::string(column.charset->to_utf8(label, arena));
    }
    const auto disguise = table.disguises.find(column.name);
    if (disguise != table.disguises.end() && column.type == MYSQL_TYPE_STRING && !column.charset &&
        column.size == (disguise->second == Disguise::inet4 ? 4 : 16)) {
      column.disguise = disguise->second;
    }
  }
  return columns;
}

FeedTable describe(const std::vector<LogColumn>& columns) {
  FeedTable table;
  for (const auto& column : columns) {
    if (!column.is_hidden) table.schema.push_back({column.name, column.wanted.value_or(frame_type(column))});
    if (column.is_key) table.keys.push_back(column.name);
  }
  const auto is_hidden_key = [](const LogColumn& column) { return column.is_key && column.is_hidden; };
  if (std::ranges::any_of(columns, is_hidden_key)) table.keys.clear();
  return table;
}

}  // namespace tablecast::connect::mysql
