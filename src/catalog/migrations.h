// The catalog's tables, as scripts that bring a file of any earlier release up to date.
#pragma once

#include <span>
#include <string_view>

#include "catalog/database.h"

namespace tablecast::catalog {

// Script n takes a catalog from format n to n + 1. A released script never changes.
std::span<const std::string_view> migrations();

// Brings the catalog to the last format in one transaction. Refuses one from a later release, and any other database.
void migrate(Database& database, std::span<const std::string_view> scripts = migrations());

}  // namespace tablecast::catalog
