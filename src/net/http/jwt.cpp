#include "net/http/jwt.h"

#include <openssl/decoder.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <openssl/x509.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/text.h"

namespace tablecast::net {
namespace {

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string to_base64url(std::string_view bytes) {
  return replace_all(replace_all(replace_all(to_base64(bytes), "+", "-"), "/", "_"), "=", "");
}

}  // namespace

RsaKey::RsaKey(std::string_view pem, const std::string& passphrase) {
  EVP_PKEY* key = nullptr;
  const std::unique_ptr<OSSL_DECODER_CTX, void (*)(OSSL_DECODER_CTX*)> decoder(
      OSSL_DECODER_CTX_new_for_pkey(&key, "PEM", nullptr, "RSA", EVP_PKEY_KEYPAIR, nullptr, nullptr),
      OSSL_DECODER_CTX_free);
  OSSL_DECODER_CTX_set_passphrase(decoder.get(), bytes_of(passphrase), passphrase.size());
  const unsigned char* next = bytes_of(pem);
  std::size_t size = pem.size();
  OSSL_DECODER_from_data(decoder.get(), &next, &size);
  ERR_clear_error();
  key_.reset(key, EVP_PKEY_free);
  if (key_) return;
  if (!pem.contains("ENCRYPTED") || !pem.contains('\n')) {
    fail(Code::invalid,
         "It is not an RSA private key in PEM form. Give the whole key file, with its BEGIN and END lines and real "
         "line ends");
  }
  fail(Code::invalid, "The private key is encrypted, and its passphrase is {}",
       passphrase.empty() ? "missing" : "wrong");
}

std::string RsaKey::fingerprint() const {
  std::string der(i2d_PUBKEY(key_.get(), nullptr), '\0');
  unsigned char* end = bytes_of(der);
  i2d_PUBKEY(key_.get(), &end);
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(bytes_of(der), der.size(), bytes_of(digest));
  return to_base64(digest);
}

std::string RsaKey::sign_jwt(std::string_view claims) const {
  auto text = to_base64url(R"({"alg":"RS256","typ":"JWT"})") + "." + to_base64url(claims);
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> signer(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(EVP_PKEY_get_size(key_.get()), '\0');
  std::size_t size = signature.size();
  if (EVP_DigestSignInit(signer.get(), nullptr, EVP_sha256(), nullptr, key_.get()) != 1 ||
      EVP_DigestSign(signer.get(), bytes_of(signature), &size, bytes_of(text), text.size()) != 1) {
    ERR_clear_error();
    fail(Code::invalid, "The private key cannot sign with RS256");
  }
  return text + "." + to_base64url(signature);
}

}  // namespace tablecast::net
