// The routes of docs/access.md.
#pragma once

#include "api/http/gate.h"

namespace tablecast::engine {
class Engine;
}

namespace tablecast::api {

void add_login_routes(Router& router, const Gate& gate);
void add_user_routes(Router& router, engine::Engine& engine, access::Control& control);

Json roles_json(const access::Roles& roles);

}  // namespace tablecast::api
