#include "access/passwords.h"

#include <array>
#include <chrono>
#include <semaphore>

#include <sodium.h>

#include "base/error.h"

namespace tablecast::access {
namespace {

constexpr std::size_t shortest_password = 8;    // LIMIT
constexpr std::size_t longest_password = 1024;  // LIMIT
constexpr int hashes_at_once = 2;               // LIMIT
constexpr std::chrono::seconds longest_wait{5};

class Turn {
 public:
  Turn() {
    if (sodium_init() < 0) fail(Code::internal, "Cannot start libsodium");
    if (!turns().try_acquire_for(longest_wait)) fail(Code::unavailable, "Too many logins at once. Try again");
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { turns().release(); }

 private:
  static std::counting_semaphore<hashes_at_once>& turns() {
    static std::counting_semaphore<hashes_at_once> free(hashes_at_once);
    return free;
  }
};

std::string argon2(const std::string& password) {
  const Turn turn;
  std::array<char, crypto_pwhash_STRBYTES> hash{};
  if (crypto_pwhash_str_alg(hash.data(), password.c_str(), password.size(), crypto_pwhash_OPSLIMIT_INTERACTIVE,
                            crypto_pwhash_MEMLIMIT_INTERACTIVE, crypto_pwhash_ALG_ARGON2ID13) != 0) {
    fail(Code::unavailable, "There is not enough memory to hash a password");
  }
  return hash.data();
}

}  // namespace

std::string hash_password(std::string_view password) {
  if (password.size() < shortest_password || password.size() > longest_password) {
    fail(Code::invalid, "A password must have from {} to {} bytes", shortest_password, longest_password);
  }
  return argon2(std::string(password));
}

bool password_matches(std::string_view password, const std::optional<std::string>& hash) {
  const std::string given(password);
  if (!hash) {
    argon2(given);
    return false;
  }
  const Turn turn;
  return crypto_pwhash_str_verify(hash->c_str(), given.c_str(), given.size()) == 0;
}

}  // namespace tablecast::access
