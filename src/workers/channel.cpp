#include "workers/channel.h"

#include <array>
#include <cstring>

#include <sys/socket.h>

#include "base/error.h"
#include "base/limits.h"

namespace tablecast::run {
namespace {

using Length = std::uint32_t;  // Little-endian, as is every machine that the dependencies are built for.

}  // namespace

std::pair<Descriptor, Descriptor> connected_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_with_errno("Cannot start Python");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::string framed(std::string_view message) {
  const auto length = static_cast<Length>(message.size());
  return std::string(reinterpret_cast<const char*>(&length), sizeof length).append(message);
}

std::optional<std::string_view> take_message(std::string_view& received) {
  Length length = 0;
  if (received.size() < sizeof length) return std::nullopt;
  std::memcpy(&length, &received.front(), sizeof length);
  if (length > limits::worker_message_bytes) {
    fail(Code::too_large, "The worker's reply is over {} MiB", limits::worker_message_bytes / limits::mebibyte);
  }
  if (received.size() - sizeof length < length) return std::nullopt;
  const auto message = received.substr(sizeof length, length);
  received.remove_prefix(sizeof length + length);
  return message;
}

}  // namespace tablecast::run
