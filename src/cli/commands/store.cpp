// `server move-store` and `claim-store`.
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "cli/client/local_server.h"
#include "cli/commands/all.h"
#include "cli/commands/invocation.h"
#include "cli/exit.h"

namespace tablecast::cli {
namespace {

Json run_store_task(Invocation& call, const std::string& task) {
  stay_local_unless_told(call);
  if (call.server.is_remote()) fail_usage("This works on a folder of this machine: leave out --server");
  if (call.server.get_if_running(Route("/server"))) {
    fail(Code::conflict, "The server is running. Stop it first: tablecast server stop");
  }
  return run_server_task({task, local_home().root.string()});
}

void move_store(Invocation& call) {
  const Json moved = run_store_task(call, "move-store");
  print_outcome(call.format, moved,
                formatted("The store is now {}. Checked {} there ({}), after uploading {}",
                          JsonObject(moved).text("store"), counted(moved.at("files"), "file"),
                          counted(moved.at("bytes"), "byte"), counted(moved.at("uploaded"), "file")));
}

void claim_store(Invocation& call) {
  const Json claimed = run_store_task(call, "claim-store");
  const JsonObject fields(claimed);
  auto sentence = formatted("This data folder now owns {}", fields.text("store"));
  if (!fields.flag("moved")) {
    sentence += ". To use it: tablecast server move-store";
  } else if (claimed.at("missing") != 0) {
    sentence +=
        formatted(", which lacks {}. To see which: tablecast server verify", counted(claimed.at("missing"), "file"));
  }
  print_outcome(call.format, claimed, sentence);
}

}  // namespace

std::vector<Action> store_actions() {
  return {
      {"move-store", "", "Move the tables' files to the bucket in the settings", "server move-store", {}, move_store},
      {"claim-store",
       "",
       "Take the bucket over from another copy of this folder",
       "server claim-store",
       {},
       claim_store},
  };
}

}  // namespace tablecast::cli
