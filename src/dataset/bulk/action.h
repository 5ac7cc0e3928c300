// One step of a bulk transaction.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/json.h"
#include "formats/file_format.h"

namespace tablecast::dataset::bulk {

enum class Operation { upsert, insert_ignore, patch, remove, merge, write_out };

struct Action {
  Operation operation = Operation::upsert;
  std::string uri;
  connect::FileFormat format = connect::FileFormat::json;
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

}  // namespace tablecast::dataset::bulk
