// What a code version's requirements.txt asks for.
#pragma once

#include <optional>
#include <string>

#include "model/code.h"

namespace tablecast::workers {

struct Requirements {
  std::string folder;  // Of the code version, holding the file.
  std::string hash;    // Of the file, and of the carried files that it names: wheels, packages, other lists.

  std::string place() const { return folder + "/requirements.txt"; }
};

// Nothing if there is no such file, or it holds only comments.
std::optional<Requirements> requirements_of(const CodeBundle& bundle);

// Throws `invalid`, with the cure, for a password or token in an address that pip might be given. Code is stored and
// backed up unencrypted.
void refuse_credentials(const CodeBundle& bundle);

}  // namespace tablecast::workers
