// libFuzzer's entry points. FUZZ_TARGET names the parser; without it the names are listed.
#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "base/error.h"
#include "base/files.h"
#include "target.h"

namespace {
tablecast::fuzz::Target chosen;
}

// The last argument is the corpus folder, which gets the seeds, or a file to replay.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  using namespace tablecast;
  const auto targets = fuzz::all_targets();
  const char* name = std::getenv("FUZZ_TARGET");
  if (name == nullptr || !targets.contains(name)) {
    for (const auto& [known, target] : targets) std::cout << known << '\n';
    std::exit(name == nullptr ? 0 : 2);
  }
  chosen = targets.at(name);
  const Path corpus = (*arguments)[*count - 1];
  for (std::size_t i = 0; i < chosen.seeds.size() && std::filesystem::is_directory(corpus); ++i) {
    chosen.parse(chosen.seeds[i]);
    write_file(corpus / formatted("seed{}", i), chosen.seeds[i]);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  try {
    chosen.parse({reinterpret_cast<const char*>(bytes), size});
  } catch (const tablecast::Error& error) {
    tablecast::fuzz::require(*error.what() != '\0', "An error has no message");
  }
  return 0;
}
