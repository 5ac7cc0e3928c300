#include "access/caller.h"

#include <vector>

#include "base/text.h"

namespace tablecast::access {
namespace {

bool allows(Role role, Access access) {
  switch (role) {
    case Role::reader: return access == Access::member || access == Access::read;
    case Role::application: return access == Access::member || access == Access::write_data;
    case Role::developer: return access != Access::administer;
    case Role::admin: return true;
  }
  return false;
}

}  // namespace

bool Caller::may(Access access, std::string_view project) const {
  if (access == Access::anyone || access == Access::user) return true;
  if (access == Access::owner) return kind == TokenKind::server;
  return std::ranges::any_of(std::array{project, every_project}, [&](std::string_view place) {
    const auto held = roles.find(place);
    return held != roles.end() && allows(held->second, access);
  });
}

void Caller::require(Access access, std::string_view project, std::string_view action) const {
  if (may(access, project)) return;
  if (access == Access::owner) fail(Code::forbidden, "{} needs the server's Unix socket or its own token", action);
  std::vector<std::string> enough;
  for (const auto role : role_names.names) {
    if (allows(role_names.parse(role), access)) enough.emplace_back(role);
  }
  fail(Code::forbidden, "{} needs the role {} in {}, which '{}' lacks", action, join(enough, " or "),
       project == every_project ? std::string("every project") : formatted("the project '{}'", project), name);
}

}  // namespace tablecast::access
