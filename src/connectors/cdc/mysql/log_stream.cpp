#include "connectors/cdc/mysql/log_stream.h"

#include <random>

#include <mysqld_error.h>
#include <poll.h>

#include "connectors/cdc/mysql/byte_writer.h"

namespace tablecast::connect::mysql {
namespace {

constexpr std::int64_t heartbeat_seconds = 2;  // LIMIT
constexpr unsigned silence_seconds = 30;       // LIMIT
constexpr auto dump_by_gtid = static_cast<enum_server_command>(30);

// The source drops a replica when another comes with its id. People give theirs small numbers.
std::uint32_t new_replica_id() { return std::random_device()() | 1U << 31; }

std::string dump_request(bool is_mariadb, const GtidSet& seen, bool waits) {
  constexpr std::uint64_t first_offset = 4;
  std::string request;
  if (is_mariadb) append_little_endian(request, first_offset, 4);
  append_little_endian(request, waits ? 0 : 1, 2);
  append_little_endian(request, new_replica_id(), 4);
  if (is_mariadb) return request;
  const auto gtids = seen.encoded();
  append_little_endian(request, 0, 4);  // The length of a file's name.
  append_little_endian(request, first_offset, 8);
  append_little_endian(request, gtids.size(), 4);
  return request + gtids;
}

}  // namespace

LogStream::LogStream(const Session& session, bool is_mariadb, const GtidSet& seen, bool waits)
    : client_(address_of(session.connection), session.stop, silence_seconds), waits_(waits) {
  const auto checksum = client_.select("SELECT @@global.binlog_checksum").at(0).at(0);
  starts_with_checksums_ = checksum != "NONE";
  client_.execute(formatted(R"(SET @master_binlog_checksum = {0}, @source_binlog_checksum = {0},
    @master_heartbeat_period = {1}, @source_heartbeat_period = {1}, net_write_timeout = 600)",
                            literal(checksum), heartbeat_seconds * sql::nanos_per_second));
  if (is_mariadb) {
    client_.execute(formatted("SET @mariadb_slave_capability = 4, @slave_connect_state = {}", literal(seen.text())));
  }
  const auto request = dump_request(is_mariadb, seen, waits);
  auto* handle = client_.handle();
  const auto command = is_mariadb ? COM_BINLOG_DUMP : dump_by_gtid;
  if (handle->methods->db_command(handle, command, request.data(), request.size(), 1, nullptr) != 0) {
    client_.throw_last_error();
  }
}

std::optional<std::string_view> LogStream::next() {
  auto* handle = client_.handle();
  const auto size = mysql_net_read_packet(handle);
  if (size == 0 || size == packet_error) {
    if (mysql_errno(handle) != ER_MASTER_FATAL_ERROR_READING_BINLOG) client_.throw_last_error();
    fail(Code::diverged, "The source cannot send its binary log from the stored position: {}", mysql_error(handle));
  }
  const std::string_view packet(reinterpret_cast<const char*>(handle->net.read_pos), size);
  if (packet[0] == '\0') return packet.substr(1);
  if (waits_) fail(Code::unavailable, "The source stopped sending its binary log");
  return std::nullopt;
}

bool LogStream::has_more() const {
  pollfd socket{.fd = mysql_get_socket(client_.handle()), .events = POLLIN};
  return poll(&socket, 1, 0) > 0;
}

}  // namespace tablecast::connect::mysql
