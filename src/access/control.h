// All the parts of access control in one object: tokens, users, logins and the audit log. They keep their records in
// the catalog's database.
#pragma once

#include "access/audit.h"
#include "access/keyring.h"
#include "access/logins.h"
#include "access/users.h"

namespace tablecast::access {

struct Control {
  Control(catalog::Database& database, std::string_view server_token)
      : keyring(database, server_token), audit(database), users(database, keyring), logins(database, keyring, audit) {}

  Keyring keyring;
  Audit audit;
  Users users;
  Logins logins;
};

}  // namespace tablecast::access
