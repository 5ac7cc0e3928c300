#include <chrono>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/retry.h"
#include "base/text.h"
#include "cli/commands/all.h"
#include "cli/commands/invocation.h"
#include "cli/exit.h"

namespace tablecast::cli {
namespace {

using namespace std::chrono_literals;

constexpr Flag full{"--full", "", "Also load every table afresh from the location"};
constexpr Flag operation{"--operation", "OP", "UPSERT (default), INSERT_IGNORE, PATCH, DELETE, MERGE or EXPORT"};
constexpr Flag uri{"--uri", "FOLDER", "A folder within dataLocations that holds <Schema>/<files>: a path or a URI"};
constexpr Flag file_format{"--format", "FORMAT", "JSON (default), CSV or PARQUET"};
constexpr Flag encoding{"--encoding", "NAME", "Of CSV or JSON files that are not UTF-8, such as cp1252"};
constexpr Flag context{"--context", "JSON", "Given back in the started and completed events"};
constexpr Flag id{"--id", "ID", "Follow this transaction instead of starting one"};
constexpr Flag no_wait{"--no-wait", "", "Return as soon as the transaction is durable"};
constexpr Flag timeout{"--timeout", "SECONDS", "Stop waiting after this long. The transaction goes on"};

std::string name_of(const Invocation& call) {
  return call.arguments.get_operand("the dataset's name", {flags::name, flags::collection});
}

Route route_of(const Invocation& call) { return call.project() / "datasets" / name_of(call); }

void get(Invocation& call) { print_object(call.format, call.server.get(route_of(call))); }

void list(Invocation& call) {
  Json datasets = call.server.get(call.project() / "datasets");
  if (call.format == Format::table || call.format == Format::csv) {
    for (Json& dataset : datasets) {
      if (!dataset.contains("location")) continue;
      dataset["location"] = Json(dataset["location"]["type"]);
      dataset["schemas"] = JsonObject(dataset["schemas"]).names();
    }
  }
  print_list(call.format, datasets, {"name", "location", "schemas", "state", "error"});
}

void capture(Invocation& call) {
  const Json reply = call.server.send("POST", route_of(call) / "capture", {{"full", call.arguments.has(full)}});
  print_outcome(call.format, reply, formatted("The events and tables of {} are up to date", name_of(call)));
}

std::string to_upper(std::string text) {
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return text;
}

Json transaction_request(const Arguments& arguments) {
  auto folder = arguments.get(uri);
  if (!folder.contains("://"))
    folder = to_file_uri(std::filesystem::weakly_canonical(std::filesystem::absolute(folder)));
  Json action{{"operation", to_upper(arguments.find(operation).value_or("UPSERT"))},
              {"locationUri", folder},
              {"format", to_upper(arguments.find(file_format).value_or("JSON"))}};
  if (const auto name = arguments.find(encoding)) action["encoding"] = *name;
  Json request{{"actions", Json::array({action})}};
  if (const auto text = arguments.find(context)) {
    request["context"] = at_place(context.name, [&] { return parse_json(*text, JsonRules::exact()); });
  }
  return request;
}

void transact(Invocation& call) {
  const Arguments& arguments = call.arguments;
  const Route transactions = route_of(call) / "transactions";
  const auto seconds = arguments.seconds(timeout);
  if (seconds && arguments.has(no_wait)) fail_usage("--timeout cannot go with --no-wait");
  const auto known = arguments.find(id);
  for (const Flag& flag : {operation, uri, file_format, encoding, context}) {
    if (known && arguments.has(flag)) fail_usage("--id follows a transaction, so it does not go with {}", flag.name);
  }
  const auto start = std::chrono::steady_clock::now();
  const auto has_time = [&] {
    return !seconds || std::chrono::steady_clock::now() - start < std::chrono::duration<double>(*seconds);
  };
  Json report = known ? call.server.get(transactions / *known)
                      : call.server.send("POST", transactions, transaction_request(arguments));
  const auto own_id = JsonObject(report).text("id");
  Retry polls({.first = 10ms, .longest = 250ms});
  while (report.at("status") == "RUNNING" && !arguments.has(no_wait) && has_time()) {
    polls.wait();
    report = call.server.get(transactions / own_id);
  }
  print_object(call.format, report);
  if (report.at("status") == "FAILURE")
    throw ExitError(Exit::run_failed, "The transaction failed, and changed nothing");
  if (report.at("status") != "RUNNING" || arguments.has(no_wait)) return;
  throw ExitError(Exit::timed_out, "The transaction is still running. To follow it: " +
                                       call.command(formatted("dataset transact {} --id {}", name_of(call), own_id)));
}

}  // namespace

Group dataset_commands() {
  using flags::collection;
  using flags::name;
  return {"dataset",
          "Look at datasets, capture their changes, and change them in bulk",
          {
              {"get",
               "NAME",
               "Show a dataset's location, schemas, topics and capture",
               "dataset get shop",
               {name, collection},
               get},
              {"list", "", "List the datasets", "dataset list", {}, list},
              {"capture",
               "NAME",
               "Turn pending changes into events and table versions now",
               "dataset capture shop",
               {name, collection, full},
               capture},
              {"transact",
               "NAME",
               "Apply a folder of files to a dataset, all or nothing, or export to one",
               "dataset transact shop --uri drop/monday --format CSV",
               {name, collection, operation, uri, file_format, encoding, context, id, no_wait, timeout},
               transact},
          }};
}

}  // namespace tablecast::cli
