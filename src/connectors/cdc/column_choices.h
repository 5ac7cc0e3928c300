// The user's choices for a captured table's columns: which get another type (`schema_overrides`), and which are left
// out (`exclude_columns`). They hold for its snapshot and its log alike.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connect/change_feed.h"
#include "db/frame_sink.h"

namespace tablecast::connect::cdc {

struct ColumnChoices {
  std::string table;  // As `tables` spells it. Empty if the user has no such options.
  db::Overrides overrides;
  std::vector<std::string> excluded;

  // One for each of the options' `tables`. Refuses any other table by name.
  static std::vector<ColumnChoices> parse(const JsonObject& options);

  std::optional<ColumnType> override_for(std::string_view column) const;
  bool excludes(std::string_view column) const;
  // The log's columns are those of their time. Where they lack an excluded one, any that the table no longer has may be
  // that one under another name, and is left out too.
  bool leaves_out(const std::string& column, const std::vector<std::string>& logged,
                  const std::vector<std::string>& current) const;
  // A short word that differs when the choices do. Empty if there are none.
  std::string stamp() const;
  // What does not fit a table with these columns, of which `needed_keys` cannot be left out.
  std::vector<std::string> problems(const std::vector<std::string>& columns,
                                    const std::vector<std::string>& needed_keys) const;

  // For a column that is captured, but whose values were excluded under another name.
  [[noreturn]] void refuse_renamed(std::string_view column) const;

  // `error`, about a value in the log, with the override that would read it. No change at the source takes it out of
  // the log, so this is `diverged`.
  Error unfit_in_log(const Error& error, const Column& column) const;
  // The same for what a sink threw at `change`. Any other error stays as it is.
  Error unfit_in_log(const Error& error, const Schema& schema, const Change& change) const;

  bool operator==(const ColumnChoices&) const = default;
};

// Writes a table's snapshot to a scratch file. An error about a value gives the override that would read it.
class SnapshotRows final : public db::RowSink {
 public:
  SnapshotRows(const Session& session, const ColumnChoices& choices)
      : session_(session), choices_(choices), frame_(session) {}

  std::optional<ColumnType> override_for(std::string_view column) const override {
    return choices_.override_for(column);
  }
  void start(const Schema& schema) override;
  void add(const std::function<Value(std::size_t, Arena&)>& cell) override;
  const Schema& declared() const { return frame_.declared(); }
  // Warns of each column that is left as text. A user's table has its growing decimals as text, which
  // with_growing_types() settles.
  Scan finish();

 private:
  const Session& session_;
  const ColumnChoices& choices_;
  Schema schema_;
  db::FrameSink frame_;
};

}  // namespace tablecast::connect::cdc
