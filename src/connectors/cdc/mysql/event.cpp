#include "connectors/cdc/mysql/event.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <memory>

#include <zlib.h>
#include <zstd.h>

#include "base/unicode.h"

namespace tablecast::connect::mysql {
namespace {

constexpr std::size_t header_bytes = 19;
constexpr std::size_t checksum_bytes = 4;
constexpr std::uint64_t largest_event = 1 << 30;  // The server's own limit.

// Heartbeats, the bounds of files, and what only accompanies a statement or repeats its text.
constexpr auto idle_types =
    std::to_array<std::uint8_t>({3, 4, 5, 9, 11, 13, 14, 15, 17, 27, 28, 29, 35, 36, 37, 41, 160, 161, 163, 164});

std::uint64_t declared_size(std::string_view header) {
  ByteReader in(header);
  in.take(9);
  const auto size = in.little_endian(4);
  if (size < header_bytes || size > largest_event) damaged("an event has an impossible size");
  return size;
}

// The low bits of the first byte count the bytes that follow it.
std::uint64_t take_varying(ByteReader& in) {
  const auto more = std::countr_one(ByteReader(in).byte());
  if (more < 8) return in.little_endian(more + 1) >> (more + 1);
  in.byte();
  return in.little_endian(8);
}

// A version, a size and a count; then numbered fields, of which the first seven are always there.
TransactionStart parse_tagged(ByteReader in) {
  for (int i = 0; i < 3; ++i) take_varying(in);
  const auto field = [&in](std::uint64_t number) {
    if (take_varying(in) != number) damaged("a tagged GTID lacks a field");
    return take_varying(in);
  };
  field(0);
  std::string uuid(1, static_cast<char>(field(1)));
  while (uuid.size() < 16) uuid += static_cast<char>(take_varying(in));
  Gtid gtid{uuid_text(uuid), field(2) >> 1};
  const auto tag = in.take(field(3));
  if (!std::ranges::all_of(tag, [](unsigned char c) { return c == '_' || std::isalnum(c) != 0; })) {
    damaged("a GTID's tag is not a word");
  }
  if (!tag.empty()) (gtid.source += ':') += tag;
  field(4);
  field(5);
  return {gtid, static_cast<std::int64_t>(field(6) & INT64_MAX)};
}

struct SessionSettings {
  bool backslash_escapes = true;
  std::uint64_t collation = 0;
};

// The two that matter come before any whose size varies between versions.
SessionSettings parse_settings(ByteReader in) {
  constexpr std::uint64_t no_backslash_escapes = 1 << 20;
  SessionSettings settings;
  while (!in.empty()) {
    switch (in.byte()) {
      case 0:
      case 3: in.take(4); break;
      case 1: settings.backslash_escapes = (in.little_endian(8) & no_backslash_escapes) == 0; break;
      case 6: in.take(in.byte()); break;
      case 4: settings.collation = in.little_endian(2); return settings;
      default: return settings;
    }
  }
  return settings;
}

}  // namespace

Event Event::parse(std::string_view bytes, bool has_checksum) {
  constexpr std::uint64_t ignorable = 0x80;
  if (declared_size(bytes) != bytes.size()) damaged("an event is not of the size that it states");
  if (has_checksum) {
    const auto stated = ByteReader(bytes.substr(bytes.size() - checksum_bytes)).little_endian(checksum_bytes);
    bytes.remove_suffix(checksum_bytes);
    if (crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != stated) {
      damaged("an event's checksum is wrong");
    }
  }
  ByteReader in(bytes);
  const auto seconds = static_cast<std::int64_t>(in.little_endian(4));
  const auto type = in.byte();
  Event event{.type = EventType{type}, .seconds = seconds};
  event.server = in.little_endian(4);
  in.take(8);
  event.may_be_ignored = (in.little_endian(2) & ignorable) != 0 || std::ranges::contains(idle_types, type);
  event.body = in.rest();
  return event;
}

bool announces_checksums(std::string_view format_event) {
  return format_event.size() > checksum_bytes && format_event[format_event.size() - checksum_bytes - 1] == 1;
}

void for_each_packed_event(const Event& zstd_transaction, const std::function<void(const Event&)>& visit) {
  constexpr std::uint64_t method_field = 2;
  ByteReader in(zstd_transaction.body);
  while (const auto field = in.packed()) {
    ByteReader value(in.packed_bytes());
    if (field == method_field && value.packed() != 0) damaged("a transaction is not compressed with zstd");
  }
  const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  ZSTD_inBuffer packed{in.rest().data(), in.rest().size()};
  std::string event;
  // Grows only as bytes come, whatever size is claimed.
  const auto fill_to = [&](std::size_t size) {
    while (event.size() < size) {
      const auto had = event.size();
      const auto read = packed.pos;
      event.resize(std::min(size, had + ZSTD_DStreamOutSize()));
      ZSTD_outBuffer out{event.data(), event.size(), had};
      if (ZSTD_isError(ZSTD_decompressStream(context.get(), &out, &packed)) != 0) damaged("zstd cannot unpack it");
      event.resize(out.pos);
      if (out.pos == had && packed.pos == read) return;
    }
  };
  for (fill_to(header_bytes); !event.empty(); fill_to(header_bytes)) {
    fill_to(declared_size(event));
    const auto parsed = Event::parse(event, false);
    if (parsed.type == EventType::zstd_transaction) damaged("a transaction is compressed twice");
    visit(parsed);
    event.clear();
  }
}

std::string inflated(std::string_view bytes) {
  constexpr std::uint64_t best_ratio = 1032;
  ByteReader in(bytes);
  uLongf size = in.big_endian(in.byte() & 7);
  if (size > std::min(largest_event, best_ratio * bytes.size())) damaged("an event has an impossible size");
  std::string out(size, '\0');
  const auto status = uncompress(reinterpret_cast<Bytef*>(out.data()), &size,
                                 reinterpret_cast<const Bytef*>(in.rest().data()), in.rest().size());
  if (status != Z_OK || size != out.size()) damaged("zlib cannot unpack it");
  return out;
}

TransactionStart TransactionStart::parse(const Event& gtid) {
  ByteReader in(gtid.body);
  if (gtid.type == EventType::tagged_gtid) return parse_tagged(in);
  if (gtid.type == EventType::mariadb_gtid) {
    constexpr unsigned one_statement = 1;
    const Gtid id{std::to_string(gtid.server), in.little_endian(8), in.little_endian(4)};
    return {id, gtid.seconds * micros_per_second, (in.byte() & one_statement) == 0};
  }
  in.byte();
  const Gtid id{uuid_text(in.take(16)), in.little_endian(8)};
  in.take(17);  // What may run in parallel with it.
  return {id, static_cast<std::int64_t>(in.little_endian(7) & ((1ULL << 55) - 1))};
}

Statement read_statement(const Event& query, Charsets& charsets) {
  ByteReader in(query.body);
  in.take(8);
  const auto database_bytes = in.byte();
  in.take(2);
  const auto settings_bytes = in.little_endian(2);
  if (query.type == EventType::load_query) in.take(13);
  const auto settings = parse_settings(ByteReader(in.take(settings_bytes)));
  const auto database = in.take(database_bytes);
  in.byte();
  Arena arena;
  auto text = in.rest();
  if (query.type == EventType::zlib_query) text = arena.new_text() = inflated(text);
  // What the server wrote itself, such as DROP TABLE, is UTF-8 whatever the client spoke.
  if (settings.collation != 0 && !is_utf8(text)) text = charsets.of(settings.collation).to_utf8(text, arena);
  return Statement::parse(text, database, settings.backslash_escapes);
}

}  // namespace tablecast::connect::mysql
