#include "store/parquet/checksum.h"

#include <array>

#include <fcntl.h>
#include <xxhash.h>

#include "base/error.h"

namespace tablecast::store {
namespace {

constexpr std::string_view algorithm = "xxh3-128:";

XXH3_state_t* state_of(const std::shared_ptr<void>& state) { return static_cast<XXH3_state_t*>(state.get()); }

void read_pieces(const Descriptor& file, const Path& path, const ByteTaker& take) {
  std::array<char, 1 << 16> buffer;
  while (const auto count = read_some(file, buffer, path)) take({buffer.data(), count});
}

}  // namespace

void read_pieces(const Path& path, const ByteTaker& take) {
  if (!exists(path)) fail(Code::not_found, "There is no file {}", path.string());
  read_pieces(open_file(path, O_RDONLY), path, take);
}

Checksum::Checksum() : state_(XXH3_createState(), XXH3_freeState) { XXH3_128bits_reset(state_of(state_)); }

void Checksum::add(std::string_view bytes) {
  XXH3_128bits_update(state_of(state_), bytes.data(), bytes.size());
  bytes_ += std::ssize(bytes);
}

std::string Checksum::text() const {
  const auto digest = XXH3_128bits_digest(state_of(state_));
  return formatted("{}{:016x}{:016x}", algorithm, digest.high64, digest.low64);
}

Checksum checksum_of(const Path& path) {
  Checksum checksum;
  read_pieces(open_file(path, O_RDONLY | O_NOFOLLOW), path, [&](std::string_view piece) { checksum.add(piece); });
  return checksum;
}

Checksum checksum_of_bytes(std::string_view bytes) {
  Checksum checksum;
  checksum.add(bytes);
  return checksum;
}

bool is_checksum(std::string_view text) {
  return text.starts_with(algorithm) && text.size() == algorithm.size() + 32 &&
         text.find_first_not_of("0123456789abcdef", algorithm.size()) == std::string_view::npos;
}

}  // namespace tablecast::store
