#include "connectors/files/localfile.h"

#include <unistd.h>

#include "base/error.h"
#include "base/ids.h"
#include "connectors/files/file_destination.h"
#include "connectors/files/file_source.h"
#include "connectors/files/local_storage.h"

namespace tablecast::connect {
namespace {

std::vector<ConnectionField> fields() {
  return {{.name = "base_path",
           .kind = ConnectionField::Kind::path,
           .required = true,
           .example = "./data",
           .help = "The folder that holds the files. It may be relative to this file."}};
}

void check_folder(const Path& folder, int access, std::string_view action) {
  if (::access((folder / ".").c_str(), access) != 0)
    fail_with_errno(formatted("Cannot {} {}", action, folder.string()));
}

std::string check_source(const Session& session) {
  const Path base = session.connection.get("base_path");
  check_folder(base, R_OK | X_OK, "read the folder");
  return formatted("The folder {} can be read", base.string());
}

std::string check_destination(const Session& session) {
  const Path base = session.connection.get("base_path");
  const Path existing = nearest_existing(base);
  check_folder(existing, W_OK | X_OK, "write in the folder");
  // Permissions show neither a full disk nor a file system that takes no files.
  const Path trial = existing / formatted(".tablecast-check-{}.part", random_id());
  try {
    write_file(trial, "check");
    sync_path(trial);
    sync_path(existing);
  } catch (const Error&) {
    ::unlink(trial.c_str());
    throw;
  }
  if (::unlink(trial.c_str()) != 0) fail_with_errno("Cannot remove " + trial.string());
  return formatted("The folder {} can be {}", base.string(), existing == base ? "written" : "created");
}

}  // namespace

Connector local_file_source() {
  return {.type = "localfile:LocalFileSrc",
          .fields = fields(),
          .check = check_source,
          .make_source = [](const JsonObject& options) { return make_file_source(options, open_local_storage); }};
}

Connector local_file_destination() {
  return {
      .type = "localfile:LocalFileDest",
      .fields = fields(),
      .check = check_destination,
      .make_destination = [](const JsonObject& options) { return make_file_destination(options, open_local_storage); }};
}

}  // namespace tablecast::connect
