// Hashes and checks passwords, with Argon2id. Each call takes 64 MiB and about 0.1 s, so few run at once: one that
// cannot get its turn throws `unavailable`.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tablecast::access {

// Throws `invalid` for a password that is too short or too long.
std::string hash_password(std::string_view password);
// Takes as long without a hash, so that the time does not tell who has one.
bool password_matches(std::string_view password, const std::optional<std::string>& hash);

}  // namespace tablecast::access
