// `server verify`, `backup` and `restore`.
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "cli/client/local_server.h"
#include "cli/commands/all.h"
#include "cli/commands/invocation.h"
#include "cli/exit.h"
#include "cli/output/terminal.h"

namespace tablecast::cli {
namespace {

constexpr Flag resume{"--resume", "", "Do not start paused, as the original has stopped for good"};

std::string folder_operand(const Invocation& call) {
  const auto folder = call.arguments.get_operand("the backup's folder");
  return call.server.is_remote() ? folder : std::filesystem::absolute(folder).string();
}

void refuse_remote(const Invocation& call) {
  if (call.server.is_remote()) fail_usage("This works on a folder of this machine: leave out --server");
}

// A folder whose server is not running is checked as it is. It may be too damaged for one to start.
Json findings_of(Invocation& call) {
  stay_local_unless_told(call);
  if (call.arguments.operand) {
    refuse_remote(call);
    return run_server_task({"verify-backup", folder_operand(call)});
  }
  if (call.server.is_remote() || call.server.get_if_running(Route("/server"))) {
    return call.server.send("POST", Route("/server/verify"));
  }
  return run_server_task({"verify", local_home().root.string()});
}

void print_damage(const JsonObject& damage) {
  print_line(formatted("{}: {}", damage.text("file"), damage.text("problem")));
  const auto versions = damage.objects("versions");
  for (const auto& version : versions) {
    const auto table = version.optional_text("table");
    print_line(formatted("  {}, in project {}",
                         table ? formatted("{}@{} (version {})", *table, version.text("version"),
                                           version.optional_integer("number").value_or(0))
                               : "The rows that " + version.text("function") + " compares with",
                         version.text("project")));
  }
  if (const auto more = damage.optional_integer("affected").value_or(0) - std::ssize(versions); more > 0) {
    print_line(formatted("  and {} more", more));
  }
}

void verify(Invocation& call) {
  const Json findings = findings_of(call);
  const auto damaged = JsonObject(findings).objects("damaged");
  if (call.format == Format::csv) {
    print_list(call.format, findings.at("damaged"), {"file", "problem", "affected"});
  } else if (call.format != Format::table || damaged.empty()) {
    print_outcome(call.format, findings, formatted("Checked {}. All are whole", counted(findings.at("files"), "file")));
  } else {
    for (const auto& damage : damaged) print_damage(damage);
  }
  if (!damaged.empty()) fail(Code::invalid, "Found {}", counted(std::ssize(damaged), "damaged file"));
}

void print_report(const Invocation& call, const Json& report, std::string_view verb) {
  const JsonObject fields(report);
  print_outcome(call.format, report,
                formatted("{} {} ({}) to {}, as of {}", verb, counted(report.at("files"), "file"),
                          counted(report.at("bytes"), "byte"), fields.text("path"), fields.text("taken")));
}

void back_up(Invocation& call) {
  stay_local_unless_told(call);
  print_report(call, call.server.send("POST", Route("/server/backup"), {{"path", folder_operand(call)}}), "Backed up");
}

void restore(Invocation& call) {
  stay_local_unless_told(call);
  refuse_remote(call);
  const bool resumes = call.arguments.has(resume);
  Json report =
      run_server_task({resumes ? "restore-resumed" : "restore", folder_operand(call), local_home().root.string()});
  report["paused"] = !resumes;
  print_report(call, report, "Restored");
  if (!resumes)
    print_note("Its server starts paused. Once the original has stopped for good, run: tablecast server resume");
}

}  // namespace

std::vector<Action> backup_actions() {
  return {
      {"verify",
       "[DIR]",
       "Check that the server's files, or a backup's, are there and whole",
       "server verify",
       {},
       verify},
      {"backup",
       "DIR",
       "Copy all that the server holds to a new folder, while it runs",
       "server backup /backups/monday",
       {},
       back_up},
      {"restore",
       "DIR",
       "Fill an empty data folder from a backup",
       "server restore /backups/monday",
       {resume},
       restore},
  };
}

}  // namespace tablecast::cli
