#include "workers/local/handover.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workers/worker_user.h"

namespace tablecast::run {
namespace {

namespace fs = std::filesystem;

// The mode of a file of ours does not matter, as its folder is closed. A source's own file must keep its mode.
void lend(DataFile& file, const ScratchFolder& folder, const Home& home) {
  const Path original = from_file_uri(file.uri);
  const Path lent = folder.new_file(".parquet");
  const bool is_ours = original.native().starts_with((home.root / "").native()) && !fs::is_symlink(original);
  if (!is_ours || ::link(original.c_str(), lent.c_str()) != 0) fs::copy_file(original, lent);
  set_mode(lent, 0644);
  file.uri = to_file_uri(lent);
}

// A link could make the server read for the worker what the worker cannot.
Path take_back(const Path& theirs, const SystemUser& user, const Path& folder) {
  const Descriptor source(::open(theirs.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat facts{};
  if (!source || ::fstat(source.get(), &facts) != 0 || !S_ISREG(facts.st_mode) || facts.st_uid != user.id) {
    fail(Code::user_code, "The worker's result is not a file of its own");
  }
  Path ours = folder / (random_id() + ".parquet");
  const auto copy = open_file(ours, O_WRONLY | O_CREAT | O_EXCL, 0644);
  for (off_t done = 0; done < facts.st_size;) {
    const auto count = ::sendfile(copy.get(), source.get(), &done, facts.st_size - done);
    if (count < 0) fail_with_errno("Cannot write " + ours.string());
    if (count == 0) fail(Code::user_code, "The worker's result shrank while it was being read");
  }
  return ours;
}

}  // namespace

Reply hand_over(const Call& call, const std::optional<SystemUser>& user, const Home& home,
                const std::function<Reply(const Call&)>& exchange) {
  if (!user) return exchange(call);
  const ScratchFolder shared(home.scratch());
  Arguments arguments = call.arguments;
  for (auto& frame : arguments.frames) {
    for (auto& layer : frame.scan.layers) {
      for (auto& file : layer.added) lend(file, shared, home);
      for (auto& file : layer.deleted) lend(file, shared, home);
    }
  }
  const Path results = shared.path() / "results";
  fs::create_directory(results);
  give_folder(results, *user);
  set_mode(shared.path(), 0711);

  Reply reply = exchange(call.relocated(arguments, results));
  for (auto& parts : reply.results) {
    if (!parts) continue;
    for (auto& part : *parts) {
      if (auto* path = std::get_if<Path>(&part)) *path = take_back(*path, *user, call.folder);
    }
  }
  return reply;
}

}  // namespace tablecast::run
