#pragma once

#include <string>

#include "base/error.h"

namespace tablecast {

// The message of the Error that `work` throws.
template <typename Work>
std::string refusal(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was refused";
}

}  // namespace tablecast
