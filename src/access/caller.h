// Who is asking, and what their roles allow. docs/access.md has the same rules as a table.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/enum_names.h"
#include "base/ids.h"

namespace tablecast::access {

enum class Role { reader, application, developer, admin };
constexpr EnumNames<Role, 4> role_names{"role: use reader, application, developer or admin",
                                        {"reader", "application", "developer", "admin"}};

// What a route needs. The role must be in the route's {project}, or in every project if the route names none.
enum class Access {
  anyone,      // No login.
  user,        // Any login.
  member,      // Any role.
  read,        // Reader, developer or admin.
  write_data,  // Application, developer or admin.
  develop,     // Developer or admin.
  administer,  // Admin.
  owner,       // The Unix socket, or the server's own token.
};
constexpr EnumNames<Access, 8> access_names{
    "kind of access", {"anyone", "user", "member", "read", "write_data", "develop", "administer", "owner"}};

enum class TokenKind { server, api, login };
constexpr EnumNames<TokenKind, 3> token_kinds{"kind of token", {"server", "api", "login"}};

using Roles = std::map<std::string, Role, std::less<>>;  // By project name.

constexpr std::string_view every_project = "*";
// The built-in user that the Unix socket and the server's own token stand for.
constexpr std::string_view owner_name = "owner";

// The bearer of one token, at one moment.
struct Caller {
  UserKey user;
  std::string name;
  Roles roles;
  TokenId token;
  std::string token_hash;
  TokenKind kind = TokenKind::api;
  std::optional<Timestamp> expires;
  TokenId origin;  // The token that this one was traded for, and ends with; else this one.
  bool gave_password = false;

  bool may(Access access, std::string_view project = every_project) const;
  // Throws `forbidden`, in words that do not tell whether the project exists. `action` starts the sentence.
  void require(Access access, std::string_view project = every_project, std::string_view action = "This") const;
};

}  // namespace tablecast::access
