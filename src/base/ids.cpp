#include "base/ids.h"

#include <sodium.h>

namespace tablecast {
namespace {

constexpr std::string_view alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUV";
constexpr std::size_t id_length = 26;

}  // namespace

std::string random_id() {
  std::string id(id_length, '\0');
  randombytes_buf(id.data(), id.size());
  for (char& c : id) c = alphabet[static_cast<unsigned char>(c) % alphabet.size()];
  return id;
}

bool is_random_id(std::string_view text) {
  return text.size() == id_length && text.find_first_not_of(alphabet) == std::string_view::npos;
}

}  // namespace tablecast
