// The socket to a child that speaks docs/worker-protocol.md, and how messages are cut from what it carries.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/files.h"

namespace tablecast::run {

// Our end, and the child's.
std::pair<Descriptor, Descriptor> connected_pair();

std::string framed(std::string_view message);
// Takes the first message off `received`, once it is whole. Throws `too_large` as soon as its length says so.
std::optional<std::string_view> take_message(std::string_view& received);

}  // namespace tablecast::run
