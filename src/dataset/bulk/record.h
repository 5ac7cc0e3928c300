// A bulk transaction as it is requested, stored and reported: its actions, its progress and its outcome. It is stored
// as a mark, a named value beside the event topics, so that it commits together with the transaction's events.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "connectors/files/storage.h"
#include "formats/file_format.h"

namespace tablecast::dataset::bulk {

enum class Operation { upsert, insert_ignore, patch, remove, merge, write_out };

// One step of a bulk transaction.
struct Action {
  Operation operation = Operation::upsert;
  std::string uri;
  formats::FileFormat format = formats::FileFormat::json;
  std::optional<std::string> encoding;  // Of the text files that it reads.

  bool is_export() const { return operation == Operation::write_out; }
};

// Of {operation, locationUri, format, encoding}, and back.
Action parse_action(const JsonObject& json);
Json to_json(const Action& action);

struct Counts {
  std::int64_t read = 0;  // Rows of the files. Those that changed nothing are in no other count.
  std::int64_t created = 0;
  std::int64_t updated = 0;
  std::int64_t deleted = 0;
  std::int64_t exported = 0;

  Counts& operator+=(const Counts& other);
};

Counts parse_counts(const JsonObject& json);
Json to_json(const Counts& counts);

struct ExportedFile {
  std::size_t action = 0;
  connect::StagedFile file;
};

// What an attempt has ready to commit.
struct Outcome {
  std::vector<Counts> counts;  // Beside the actions.
  std::vector<ExportedFile> files;
};

enum class Status { running, success, failure };

struct Record {
  std::string id;
  std::int64_t number = 0;  // Its place in the dataset's order.
  std::vector<Action> actions;
  std::string context;  // JSON.
  Status status = Status::running;
  Timestamp started;
  std::optional<Timestamp> completed;
  std::int64_t attempts = 0;
  // Saved just before the commit. While it is absent, nothing can have been committed.
  std::optional<Outcome> outcome;
  std::optional<Error> error;

  bool only_exports() const;
};

// Of {actions, context}. Throws `invalid` or `too_large`.
Record parse_request(const Json& request);

std::string to_mark(const Record& record);
Record from_mark(const std::string& mark);

// As the API shows it.
Json report_of(const Record& record);
// Of the started event, or once it has ended, of the completed one.
std::string event_body(const Record& record, const std::string& dataset);

}  // namespace tablecast::dataset::bulk
