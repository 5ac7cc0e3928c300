// What a plug-in's worker is lent when its connection says `credentials: ambient`.
#pragma once

#include <string>
#include <vector>

#include "connect/connector.h"

namespace tablecast::connect {

// No variable that holds one of these is lent. Call before any thread starts.
void withhold_from_loans(std::vector<std::string> secrets);

bool borrows_identity(const Connection& connection);

// The server's own, as fields, so that the secret ones can be masked. None unless the connection borrows the identity.
// Throws `invalid` if the settings do not lend it, or not for the connection's addresses.
Connection lent_variables(const Connection& connection);

}  // namespace tablecast::connect
