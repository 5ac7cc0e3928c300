// Staged files, in a folder of the connection's volume for each name.
#pragma once

#include <string>

#include "connectors/warehouse/databricks/workspace.h"
#include "connectors/warehouse/warehouse.h"

namespace tablecast::connect::databricks {

// As SQL names it: "/Volumes/<catalog>/<schema>/<volume>/<name>".
std::string staging_folder(const Settings& settings, const std::string& name);

void upload_files(Workspace& workspace, const warehouse::StagedRows& staged);
// The folder need not exist.
void remove_files(Workspace& workspace, const std::string& name);

}  // namespace tablecast::connect::databricks
