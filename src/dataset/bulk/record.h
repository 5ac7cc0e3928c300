// What is kept of a transaction. It is a mark among the topics, so it commits with the transaction's events.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "connectors/files/storage.h"
#include "dataset/bulk/action.h"

namespace tablecast::dataset::bulk {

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
