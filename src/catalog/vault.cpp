#include "catalog/vault.h"

#include <sodium.h>

#include "base/error.h"

namespace tablecast::catalog {
namespace {

constexpr std::size_t overhead = crypto_secretbox_NONCEBYTES + crypto_secretbox_MACBYTES;

unsigned char* writable(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }
const unsigned char* readable(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.begin()); }

}  // namespace

Vault::Vault(const Path& key_file) : key_file_(key_file), key_(crypto_secretbox_KEYBYTES, '\0') {
  if (sodium_init() < 0) fail(Code::internal, "Cannot start libsodium");
  if (!std::filesystem::exists(key_file)) {
    crypto_secretbox_keygen(writable(key_));
    replace_file(key_file, key_, 0600);
  }
  key_ = read_file(key_file);
  if (key_.size() != crypto_secretbox_KEYBYTES) fail(Code::invalid, "The key in {} is damaged", key_file.string());
}

std::string Vault::seal(std::string_view plain) const {
  std::string sealed(overhead + plain.size(), '\0');
  unsigned char* nonce = writable(sealed);
  randombytes_buf(nonce, crypto_secretbox_NONCEBYTES);
  crypto_secretbox_easy(nonce + crypto_secretbox_NONCEBYTES, readable(plain), plain.size(), nonce, readable(key_));
  return sealed;
}

std::string Vault::open(std::string_view sealed) const {
  std::string plain(sealed.size() - std::min(overhead, sealed.size()), '\0');
  const unsigned char* nonce = readable(sealed);
  if (sealed.size() < overhead ||
      crypto_secretbox_open_easy(writable(plain), nonce + crypto_secretbox_NONCEBYTES,
                                 sealed.size() - crypto_secretbox_NONCEBYTES, nonce, readable(key_)) != 0) {
    fail(Code::invalid,
         "The connection was not encrypted with the key in {}. Restore that file, or set the connection again",
         key_file_.string());
  }
  return plain;
}

}  // namespace tablecast::catalog
