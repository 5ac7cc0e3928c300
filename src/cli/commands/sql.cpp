#include <nlohmann/json.hpp>

#include "cli/commands/all.h"
#include "cli/commands/invocation.h"
#include "cli/commands/row_stream.h"

namespace tablecast::cli {
namespace {

void ask(Invocation& call) {
  Json request{{"query", call.arguments.get_operand("a query")}};
  if (const auto collection = call.arguments.find(flags::collection)) request["collection"] = *collection;
  print_query(call, request);
}

}  // namespace

Group sql_command() {
  constexpr auto summary = "Run a SELECT over the project's tables";
  return {"sql",
          summary,
          {{"", "QUERY", summary, "sql 'select count(*) from shop.orders'", {flags::collection, flags::at}, ask}}};
}

}  // namespace tablecast::cli
