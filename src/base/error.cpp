#include "base/error.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

namespace tablecast {
namespace {

struct Meaning {
  Code code;
  std::string_view name;
  int http_status;
  int exit_code;
};

constexpr std::array meanings{
    Meaning{Code::invalid, "invalid", 400, 1},
    Meaning{Code::too_large, "too_large", 413, 1},
    Meaning{Code::unauthenticated, "unauthenticated", 401, 3},
    Meaning{Code::forbidden, "forbidden", 403, 4},
    Meaning{Code::not_found, "not_found", 404, 5},
    Meaning{Code::conflict, "conflict", 409, 6},
    Meaning{Code::user_code, "user_code", 422, 1},
    Meaning{Code::unavailable, "unavailable", 503, 1},
    Meaning{Code::diverged, "diverged", 409, 6},
    Meaning{Code::canceled, "canceled", 409, 1},
    Meaning{Code::internal, "internal", 500, 1},
};

const Meaning& meaning(Code code) { return *std::ranges::find(meanings, code, &Meaning::code); }

Code code_of_errno(int number) {
  switch (number) {
    case ENOSPC:
    case EDQUOT:
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case EAGAIN:
    case EIO: return Code::unavailable;
    case ENOENT: return Code::not_found;
    default: return Code::invalid;
  }
}

}  // namespace

std::string_view to_string(Code code) { return meaning(code).name; }
int http_status(Code code) { return meaning(code).http_status; }
int exit_code(Code code) { return meaning(code).exit_code; }

Code parse_code(std::string_view text) {
  const auto* found = std::ranges::find(meanings, text, &Meaning::name);
  return found == meanings.end() ? Code::internal : found->code;
}

Error Error::at(std::string_view place) const { return {code_, formatted("{}: {}", place, what())}; }

void fail_with_errno(std::string_view action) {
  const int number = errno;
  fail(code_of_errno(number), "{}: {}", action, std::generic_category().message(number));
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::system_error& error) {
    return {code_of_errno(error.code().value()), error.what()};
  } catch (const std::exception& error) {
    return {Code::internal, error.what()};
  }
}

}  // namespace tablecast
