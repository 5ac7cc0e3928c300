// The web console's files. They hold no data, so they need no login.
#include <algorithm>
#include <array>

#include "api/routes/routes.h"
#include "base/files.h"

namespace tablecast::api {
namespace {

struct FileType {
  std::string_view extension;
  std::string_view media_type;
};

constexpr std::array file_types{FileType{".html", "text/html; charset=utf-8"},
                                FileType{".js", "text/javascript; charset=utf-8"},
                                FileType{".css", "text/css; charset=utf-8"},
                                FileType{".txt", "text/plain; charset=utf-8"},
                                FileType{".svg", "image/svg+xml"},
                                FileType{".woff2", "font/woff2"}};

// The last two rules make the browser refuse to parse any string as markup or script.
constexpr auto policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'";

// The name is compared with what the folder holds, and never made into a path.
Response serve(const Path& folder, std::string_view name) {
  if (!std::filesystem::is_directory(folder)) fail(Code::not_found, "This installation has no web console");
  for (const Path& file : std::filesystem::directory_iterator(folder)) {
    const auto* type = std::ranges::find(file_types, file.extension().native(), &FileType::extension);
    if (file.filename().native() != name || type == file_types.end()) continue;
    Response response(std::string(type->media_type), read_file(file), nullptr);
    response.headers = {{"Content-Security-Policy", policy}, {"Referrer-Policy", "no-referrer"}};
    return response;
  }
  fail(Code::not_found, "The web console has no such file");
}

}  // namespace

void add_console_routes(Router& router, const Path& folder) {
  router.add("GET /", Access::anyone, [folder](const Request& /*request*/) { return serve(folder, "index.html"); });
  router.add("GET /console/{file}", Access::anyone,
             [folder](const Request& request) { return serve(folder, request.segment("file")); });
}

}  // namespace tablecast::api
