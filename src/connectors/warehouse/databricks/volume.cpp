#include "connectors/warehouse/databricks/volume.h"

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "connectors/warehouse/mapped_file.h"

namespace tablecast::connect::databricks {
namespace {

std::string file_url(const std::string& path) { return "/api/2.0/fs/files" + percent_encode(path, "/"); }
std::string folder_url(const std::string& path) { return "/api/2.0/fs/directories" + percent_encode(path, "/"); }

std::vector<std::string> file_names(Workspace& workspace, const std::string& folder) {
  std::vector<std::string> names;
  for (std::string query;;) {
    const auto reply = workspace.send({.url = folder_url(folder) + query});
    if (reply.status == 404) return names;
    const Json json = workspace.json_of(reply);
    const JsonObject page(json);
    for (const auto& entry : page.objects("contents")) names.push_back(entry.text("name"));
    const auto next = page.optional_text("next_page_token").value_or("");
    if (next.empty()) return names;
    query = "?page_token=" + percent_encode(next);
  }
}

void remove(Workspace& workspace, const std::string& url) {
  const auto reply = workspace.send({.method = "DELETE", .url = url});
  if (reply.status != 404) workspace.check(reply);
}

}  // namespace

std::string staging_folder(const Settings& settings, const std::string& name) {
  const auto& volume = settings.volume;
  return formatted("/Volumes/{}/{}/{}/{}", volume.catalog, volume.schema, volume.name, name);
}

void upload_files(Workspace& workspace, const warehouse::StagedRows& staged) {
  const auto folder = staging_folder(workspace.settings(), staged.name);
  workspace.check(workspace.send({.method = "PUT", .url = folder_url(folder)}));
  int part = 0;
  for (const auto& file : staged.rows.files()) {
    const warehouse::MappedFile content(file);
    workspace.check(workspace.send({.method = "PUT",
                                    .url = file_url(formatted("{}/{}.parquet", folder, part++)) + "?overwrite=true",
                                    .headers = {{"content-type", "application/octet-stream"}},
                                    .body = content.bytes()}));
  }
}

void remove_files(Workspace& workspace, const std::string& name) {
  const auto folder = staging_folder(workspace.settings(), name);
  for (const auto& file : file_names(workspace, folder)) remove(workspace, file_url(formatted("{}/{}", folder, file)));
  remove(workspace, folder_url(folder));
}

}  // namespace tablecast::connect::databricks
