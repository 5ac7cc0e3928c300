#include "cli/commands/row_stream.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace tablecast::cli {
namespace {

std::int64_t print_stream(Invocation& call, const Route& route, const std::string& body) {
  std::optional<RowPrinter> printer;
  std::int64_t rows = 0;
  const auto take_line = [&](const Json& items) {
    if (items.is_object()) throw Error(parse_code(JsonObject(items).text("code")), JsonObject(items).text("message"));
    if (printer) {
      ++rows;
      return printer->add(items);
    }
    Columns columns;
    for (const Json& column : items) columns.push_back(JsonObject(column).text("name"));
    printer.emplace(call.format, std::move(columns));
  };
  std::string line;
  const auto take_bytes = [&](std::string_view bytes) {
    for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
      take_line(parse_json(line.append(bytes.substr(0, end))));
      line.clear();
      bytes.remove_prefix(end + 1);
    }
    line += bytes;
  };
  call.server.stream(route, take_bytes, body);
  if (!printer || !line.empty()) fail(Code::unavailable, "The server's answer is incomplete");
  printer->finish();
  return rows;
}

}  // namespace

std::int64_t print_rows(Invocation& call, const Route& route) { return print_stream(call, route, ""); }

std::int64_t print_query(Invocation& call, const Json& request) {
  Json body = request;
  if (const auto at = call.arguments.find(flags::at)) body["at"] = *at;
  return print_stream(call, call.project() / "sql", to_text(body));
}

}  // namespace tablecast::cli
