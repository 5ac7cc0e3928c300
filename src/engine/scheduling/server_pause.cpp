#include "engine/scheduling/server_pause.h"

#include <array>
#include <climits>

#include <nlohmann/json.hpp>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/json.h"

namespace tablecast::engine {
namespace {

struct FolderRecord {
  bool is_paused = false;
  std::string inode;  // The catalog's.
  std::string place;  // "host:/path"

  bool operator==(const FolderRecord&) const = default;
};

Path record_file(const Home& home) { return home.root / "folder.json"; }

std::optional<FolderRecord> read_record(const Home& home) {
  if (!exists(record_file(home))) return std::nullopt;
  return at_place(record_file(home).string(), [&] {
    const Json json = parse_json(read_file(record_file(home)));
    const JsonObject fields(json);
    return FolderRecord{fields.flag("paused"), fields.text("inode"), fields.text("place")};
  });
}

void write_record(const Home& home, const FolderRecord& record) {
  replace_file(record_file(home),
               to_text({{"paused", record.is_paused}, {"inode", record.inode}, {"place", record.place}}) + "\n", 0600);
}

FolderRecord as_it_stands(const Home& home) {
  struct stat catalog{};
  if (::stat(home.catalog().c_str(), &catalog) != 0) fail_with_errno("Cannot read " + home.catalog().string());
  std::array<char, HOST_NAME_MAX + 1> host{};
  if (::gethostname(host.data(), host.size()) != 0) fail_with_errno("Cannot read the name of this machine");
  return {false, std::to_string(catalog.st_ino), formatted("{}:{}", host.data(), canonical(home.root).string())};
}

}  // namespace

bool starts_paused(const Home& home) {
  const auto last = read_record(home);
  FolderRecord current = as_it_stands(home);
  // The same file in another place was moved, or is a volume in a new container. Another file in the same place has
  // replaced the original. Only with both can there be two.
  current.is_paused = last ? last->is_paused || (last->inode != current.inode && last->place != current.place)
                           : exists(home.root / "backup.json");
  if (current != last) write_record(home, current);
  return current.is_paused;
}

void record_pause(const Home& home) { write_record(home, {.is_paused = true}); }

void record_resume(const Home& home) { write_record(home, as_it_stands(home)); }

void fail_as_paused(std::string_view refused) {
  fail(Code::conflict,
       "The server is paused, so {}. Once the original has stopped for good, run: tablecast server resume", refused);
}

}  // namespace tablecast::engine
