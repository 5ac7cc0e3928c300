#include "server/installation.h"

#include <cstdlib>
#include <fstream>

#include "base/process.h"
#include "net/certificates.h"

namespace tablecast::server {
namespace {

// Such as "# version 2026c". Empty if the folder has no rules, or they do not say.
std::string zone_rules_version(const Path& folder) {
  std::ifstream rules(folder / "tzdata.zi");
  std::string line;
  std::getline(rules, line);
  return line.starts_with("# version 2") ? line : "";
}

// The system's rules get its updates, but it may have old ones or none.
Path newest_zone_rules() {
  const Path system = "/usr/share/zoneinfo";
  const Path own = installed_folder() / "share" / "zoneinfo";
  return zone_rules_version(system) > zone_rules_version(own) ? system : own;
}

}  // namespace

Path installed_folder() { return own_executable().parent_path().parent_path() / "lib" / "tablecast"; }

Path installed_python() {
  const Path programs = own_executable().parent_path();
  if (exists(installed_folder() / "python3")) return installed_folder() / "python3";
  if (exists(programs.parent_path() / "pyvenv.cfg")) return programs / "python";
  return programs / "tablecast-python";  // A script, in which the installer has named its interpreter.
}

void trust_system_certificates() {
  if (const char* bundle = net::certificate_bundle()) ::setenv("SSL_CERT_FILE", bundle, 0);
}

}  // namespace tablecast::server

// libstdc++'s hook for the folder that std::chrono reads.
namespace __gnu_cxx {                  // NOLINT
const char* zoneinfo_dir_override() {  // NOLINT
  static const tablecast::Path folder = tablecast::server::newest_zone_rules();
  return folder.c_str();
}
}  // namespace __gnu_cxx
