#pragma once

#include <string>
#include <string_view>

#include "catalog/vault.h"
#include "model/connection.h"

namespace tablecast::catalog {

// Reads a row of the table `connections`. Throws `invalid` if another key sealed it.
Connection unseal_connection(const Vault& vault, std::string type, std::string_view sealed_fields);

}  // namespace tablecast::catalog
