// Encrypts with a key that lives beside the catalog but not in it, so that a copy of the catalog gives nothing away.
#pragma once

#include <string>
#include <string_view>

#include "base/files.h"

namespace tablecast::catalog {

class Vault {
 public:
  // Makes the key if the file is missing.
  explicit Vault(const Path& key_file);

  std::string seal(std::string_view plain) const;
  std::string open(std::string_view sealed) const;

 private:
  Path key_file_;
  std::string key_;
};

}  // namespace tablecast::catalog
