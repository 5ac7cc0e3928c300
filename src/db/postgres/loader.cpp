#include "db/postgres/loader.h"

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "db/chunk_stream.h"
#include "db/postgres/binary.h"
#include "value/calendar.h"
#include "value/value_text.h"

namespace tablecast::connect::postgres {

using namespace sql;

namespace {

std::string input_text(const Value& value);

std::string nested_text(const Nested& nested) {
  const bool is_array = nested.fields == nullptr;
  std::vector<std::string> items;
  for (const auto& item : nested.items()) {
    if (item.is_null()) {
      items.emplace_back(is_array ? "NULL" : "");
    } else if (is_array && item.as<Nested>() && !item.as<Nested>()->fields) {
      items.push_back(input_text(item));  // The next dimension.
    } else {
      items.push_back('"' + replace_all(replace_all(input_text(item), "\\", "\\\\"), "\"", "\\\"") + '"');
    }
  }
  return (is_array ? '{' : '(') + join(items, ",") + (is_array ? '}' : ')');
}

std::string input_text(const Value& value) {
  if (const auto* nested = value.as<Nested>()) return nested_text(*nested);
  std::string text = value.as<Bytes>() ? "\\x" : "";
  value.as<Duration>() ? append_clock(text, value.as<Duration>()->ticks) : append_text(text, value);
  return text;
}

void append_text_row(std::string& out, Row row) {
  for (const auto& value : row) {
    value.is_null() ? void(out += "\\N") : append_tab_escaped(out, input_text(value));
    out += '\t';
  }
  out.back() = '\n';
}

void send(Client& client, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto piece = take_bytes(bytes, std::min(bytes.size(), limits::mebibyte));
    if (PQputCopyData(client.handle(), &piece.front(), static_cast<int>(piece.size())) == 1) continue;
    client.next_result();  // The server's own error, if it sent one.
    client.throw_connection_error();
  }
}

}  // namespace

void copy_in(Client& client, const std::string& target, std::span<const SqlColumn> columns, const RowFeed& feed) {
  const bool binary = std::ranges::all_of(columns, can_encode, &SqlColumn::type);
  const auto append_binary_row = [&](std::string& out, Row row) {
    put(out, static_cast<std::int16_t>(row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) encode_field(out, row[i], columns[i].type);
  };
  ChunkStream chunks(feed, binary ? ChunkStream::Encoder(append_binary_row) : append_text_row, limits::mebibyte / 4);
  client.execute(formatted("COPY {} FROM STDIN (FORMAT {})", target, binary ? "binary" : "text"));
  if (binary) send(client, copy_header);
  while (const auto chunk = chunks.next()) send(client, chunk->bytes);
  if (binary) send(client, "\xFF\xFF");
  if (PQputCopyEnd(client.handle(), nullptr) != 1) client.throw_connection_error();
  while (client.next_result()) {
  }
}

}  // namespace tablecast::connect::postgres
