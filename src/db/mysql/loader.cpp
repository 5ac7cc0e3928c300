#include "db/mysql/loader.h"

#include <mysqld_error.h>

#include "base/limits.h"
#include "base/text.h"
#include "db/chunk_stream.h"
#include "db/mysql/types.h"
#include "value/calendar.h"
#include "value/value_text.h"

namespace tablecast::db::mysql {

namespace {

// Anything but text. Bytes become hexadecimal.
void append_plain(std::string& out, const Value& value) {
  if (const auto* duration = value.as<Duration>()) return append_clock(out, duration->ticks);
  // The server reads a double and narrows it; the float's own shortest text could round twice.
  if (const auto* single = value.as<float>()) return append_text(out, static_cast<double>(*single));
  append_text(out, value);
}

void append_data_row(std::string& out, Row row) {
  for (const auto& value : row) {
    if (value.is_null()) {
      out += "\\N";
    } else if (const auto* text = value.as<Text>()) {
      append_tab_escaped(out, text->text);
    } else {
      append_plain(out, value);
    }
    out += '\t';
  }
  out.back() = '\n';
}

void refuse_warnings(Client& client) {
  const auto count = mysql_warning_count(client.handle());
  if (count == 0) return;
  const auto warnings = client.select("SHOW WARNINGS");
  for (const auto& warning : warnings) {
    if (parse_integer(warning[1]) != ER_BINLOG_UNSAFE_STATEMENT) fail(Code::invalid, "{}", warning[2]);
  }
  if (warnings.size() < count) fail(Code::invalid, "The server gave warnings that its max_error_count hides");
}

// The server counts from the start of each statement.
Error with_frame_row(const Error& error, std::int64_t rows_before) {
  constexpr std::string_view mark = " at row ";
  const std::string_view message = error.what();
  const auto at = message.rfind(mark);
  const auto row = at == std::string_view::npos ? std::nullopt : parse_integer(message.substr(at + mark.size()));
  return row ? Error(error.code(), formatted("{}{}{}", message.substr(0, at), mark, rows_before + *row)) : error;
}

std::string load_statement(const Load& load) {
  std::vector<std::string> fields;
  std::vector<std::string> assignments;
  for (const auto& column : load.columns) {
    const auto name = load.session.quoted(column.name);
    const auto variable = formatted("@field{}", fields.size());
    const bool is_hex = column.type.family == Family::binary;
    fields.push_back(is_hex || is_bit_field(column.type) ? variable : name);
    if (is_hex) assignments.push_back(formatted("{} = UNHEX({})", name, variable));
    if (is_bit_field(column.type)) assignments.push_back(formatted("{} = CAST({} AS UNSIGNED)", name, variable));
  }
  return formatted("LOAD DATA LOCAL INFILE 'tablecast' INTO TABLE {} CHARACTER SET utf8mb4 ({}){}{}",
                   load.session.quoted(load.table), join(fields, ", "), assignments.empty() ? "" : " SET ",
                   join(assignments, ", "));
}

}  // namespace

void append_insert_row(std::string& out, Row row) {
  out += out.empty() ? "(" : ",(";
  for (const auto& value : row) {
    if (value.is_null()) {
      out += "NULL";
    } else if (const auto* text = value.as<Text>()) {
      append_literal(out, text->text);
    } else if (value.as<Integer>() || value.as<Decimal>()) {
      append_plain(out, value);
    } else {
      out += value.as<Bytes>() ? "X'" : "'";
      append_plain(out, value);
      out += '\'';
    }
    out += ',';
  }
  out.back() = ')';
}

void load_as_data(Client& client, const Load& load) {
  ChunkStream chunks(load.feed, append_data_row, limits::mebibyte / 4);
  Chunk chunk;
  std::string_view unsent;
  client.load_data(load_statement(load), [&](std::span<char> buffer) {
    if (unsent.empty()) {
      chunk = chunks.next().value_or(Chunk());
      unsent = chunk.bytes;
    }
    const auto size = unsent.copy(buffer.data(), buffer.size());
    unsent.remove_prefix(size);
    return size;
  });
  refuse_warnings(client);
}

void load_as_inserts(Client& client, const Load& load, std::size_t packet_bytes) {
  const auto start =
      formatted("INSERT INTO {} ({}) VALUES ", load.session.quoted(load.table), load.session.quoted_list(load.columns));
  ChunkStream chunks(load.feed, append_insert_row, std::min(limits::mebibyte / 4, packet_bytes / 8));
  while (const auto chunk = chunks.next()) {
    if (start.size() + chunk->bytes.size() >= packet_bytes) {
      fail(Code::too_large, "Row {} is too large for the server's max_allowed_packet of {} bytes",
           chunk->rows_before + chunk->rows, packet_bytes);
    }
    try {
      client.execute(start + chunk->bytes);
      refuse_warnings(client);
    } catch (const Error& error) {
      throw with_frame_row(error, chunk->rows_before);
    }
  }
}

}  // namespace tablecast::db::mysql
