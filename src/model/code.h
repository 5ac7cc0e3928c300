// The source files that a function is registered with: those of its folder, and the project's lib/.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tablecast {

struct CodeBundle {
  std::string folder;                        // The one that holds the function's file.
  std::map<std::string, std::string> files;  // By relative path.
};

// Throws if a path could leave the bundle, or the bundle is past its limits.
void check_bundle(const CodeBundle& bundle);

// Equal bundles give equal bytes, whose hash names the code version.
std::string to_archive(const CodeBundle& bundle);
CodeBundle from_archive(std::string_view archive);

}  // namespace tablecast
