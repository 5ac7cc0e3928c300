#include "store/checksum.h"

#include <array>

#include <fcntl.h>
#include <xxhash.h>

#include "base/error.h"

namespace tablecast::store {

void read_pieces(const Descriptor& file, const Path& path, const ByteTaker& take) {
  std::array<char, 1 << 16> buffer;
  while (const auto count = read_some(file, buffer, path)) take({buffer.data(), count});
}

void read_pieces(const Path& path, const ByteTaker& take) {
  if (!exists(path)) fail(Code::not_found, "There is no file {}", path.string());
  read_pieces(open_file(path, O_RDONLY), path, take);
}

Checksum::Checksum() : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  XXH3_128bits_reset(state_.get());
}

void Checksum::add(std::string_view piece) {
  XXH3_128bits_update(state_.get(), piece.data(), piece.size());
  bytes_ += std::ssize(piece);
}

std::string Checksum::text() const {
  const auto digest = XXH3_128bits_digest(state_.get());
  return formatted("xxh3-128:{:016x}{:016x}", digest.high64, digest.low64);
}

}  // namespace tablecast::store
