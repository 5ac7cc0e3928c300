#include "dataset/bulk/attempt.h"

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/limits.h"
#include "base/log.h"
#include "connect/connector.h"
#include "dataset/bulk/staged_rows.h"
#include "dataset/location/link.h"
#include "dataset/schema/object_json.h"
#include "dataset/schema/object_schema.h"
#include "db/frame_rows.h"
#include "db/table_name.h"
#include "formats/compression.h"
#include "formats/file_format.h"
#include "formats/frame_writer.h"
#include "model/scan.h"
#include "store/parquet/csv_text.h"
#include "value/value_text.h"

namespace tablecast::dataset::bulk {
namespace {

// Text is always quoted, which tells an empty one from a null.
void append_csv_row(std::string& out, Row row) {
  for (const auto& value : row) {
    if (const auto* text = value.as<Text>()) {
      out += db::enclosed(text->text, '"');
    } else if (const auto* binary = value.as<Bytes>()) {
      out += db::enclosed(to_base64(binary->bytes), '"');
    } else {
      append_text(out, value);
    }
    out += ',';
  }
  out.pop_back();
}

// Writes a table's objects in the form that file_objects.h reads back the same. `objects` has ObjectSchema::columns().
// A frame's own CSV and JSON would spell binary and json values in other ways than the APIs do.
void write_export(const connect::Session& session, const ObjectSchema& schema, const Scan& objects,
                  formats::FileFormat format, const Path& path) {
  if (format == formats::FileFormat::parquet) return formats::write_frame(session, objects, path, {.format = format});
  const bool is_csv = format == formats::FileFormat::csv;
  formats::PackingWriter file(path, formats::Compression::none);
  std::string text;
  if (is_csv) store::append_csv_header(text, objects.schema, {});
  if (!is_csv && objects.rows == 0) text = "\n";  // MERGE takes a file with no bytes for an accident.
  db::FrameRows rows(objects, session.stop);
  for (auto row = rows.next(); !row.empty(); row = rows.next()) {
    is_csv ? append_csv_row(text, row) : void(text += to_text(object_json(schema, row)));
    text += '\n';
    if (text.size() < limits::mebibyte) continue;
    file.write(text);
    text.clear();
  }
  file.write(text);
  file.finish();
}

// The location's mark that holds the id of the last transaction to commit. One is enough, since a transaction is
// settled before the next begins.
constexpr std::string_view last_commit = "bulk";

// Calls `work` with an action's folder, and names the action in any error.
void in_folder(const Workplace& workplace, const Record& record, std::size_t action,
               const std::function<void(const DataFolder&)>& work) {
  at_place(formatted("Action {}", action + 1), [&] {
    const DataFolder folder(record.actions[action], workplace.data_locations, workplace.home, workplace.stop);
    try {
      work(folder);
    } catch (...) {
      const auto error = current_error();
      throw Error(error.code(), folder.session().connection.redact(error.what()));
    }
  });
}

class Attempt {
 public:
  Attempt(const Workplace& workplace, const Record& record, Outcome& outcome)
      : workplace_(workplace),
        record_(record),
        schemas_(workplace.location.schemas()),
        outcome_(outcome),
        staged_(record.actions.size()) {}

  void export_snapshot() {
    const auto snapshot = workplace_.location.snapshot(workplace_.stop);
    for (std::size_t action = 0; action < record_.actions.size(); ++action) {
      export_tables(action,
                    [&](std::size_t slot, const ScratchFolder& scratch) { return snapshot->scan(slot, scratch); });
    }
  }

  std::unique_ptr<WriteTransaction> write() {
    auto transaction = workplace_.location.write(workplace_.stop, [&](Link& link) {
      for (std::size_t action = 0; action < record_.actions.size(); ++action) {
        staged_[action].clear();
        if (!record_.actions[action].is_export()) stage(action, link);
      }
    });
    for (std::size_t action = 0; action < record_.actions.size(); ++action) {
      if (record_.actions[action].is_export()) {
        export_tables(action, [&](std::size_t slot, const ScratchFolder& scratch) {
          return scan_table(transaction->link(), slot, scratch);
        });
      }
      for (const auto& rows : staged_[action]) {
        at_place(formatted("Action {}, {}", action + 1, schemas_[rows.slot].name),
                 [&] { outcome_.counts[action] += change_table(*transaction, rows); });
      }
    }
    transaction->set_mark(last_commit, record_.id);
    return transaction;
  }

 private:
  void stage(std::size_t action, Link& link) {
    in_folder(workplace_, record_, action, [&](const DataFolder& folder) {
      for (const auto& [slot, files] : folder.files(schemas_)) {
        staged_[action].push_back(
            stage_rows(link, formatted("tablecast_staged_{}_{}", action, slot),
                       {record_.actions[action], schemas_[slot], link.table(slot), folder, files}));
      }
    });
  }

  void export_tables(std::size_t action, const std::function<Scan(std::size_t, const ScratchFolder&)>& scan) {
    in_folder(workplace_, record_, action, [&](const DataFolder& folder) {
      for (std::size_t slot = 0; slot < schemas_.size(); ++slot) {
        const auto path = folder.export_path(schemas_[slot]);
        const ScratchFolder scratch(workplace_.home.scratch());
        const auto objects = scan(slot, scratch);
        const auto write = [&](const Path& file) {
          write_export(folder.session(), schemas_[slot], objects, record_.actions[action].format, file);
        };
        outcome_.files.push_back(
            {action, folder.storage().stage(path, formatted("{}-{}-{}", record_.id, action, slot), write)});
        outcome_.counts[action].exported += objects.rows;
      }
    });
  }

  const Workplace& workplace_;
  const Record& record_;
  const ObjectSchemas& schemas_;
  Outcome& outcome_;
  std::vector<std::vector<StagedRows>> staged_;  // Beside the actions.
};

}  // namespace

void attempt(const Workplace& workplace, const Record& record, const std::function<void(const Outcome&)>& save) {
  Outcome outcome{.counts = std::vector<Counts>(record.actions.size())};
  std::unique_ptr<WriteTransaction> transaction;
  try {
    Attempt steps(workplace, record, outcome);
    record.only_exports() ? steps.export_snapshot() : void(transaction = steps.write());
  } catch (...) {
    discard_exports(workplace, record, outcome);
    throw;
  }
  save(outcome);
  if (transaction) transaction->commit();
}

bool has_committed(const Workplace& workplace, const Record& record) {
  return record.only_exports() ||
         workplace.location.write(workplace.stop, [](Link&) {})->mark(last_commit) == record.id;
}

void publish_exports(const Workplace& workplace, const Record& record, const Outcome& outcome) {
  for (const auto& exported : outcome.files) {
    in_folder(workplace, record, exported.action, [&](const DataFolder& folder) {
      if (folder.storage().publish(exported.file)) return;
      fail(Code::not_found, "The upload of {} has expired", folder.storage().describe(exported.file.path));
    });
  }
}

void discard_exports(const Workplace& workplace, const Record& record, const Outcome& outcome) {
  for (const auto& exported : outcome.files) {
    try {
      in_folder(workplace, record, exported.action,
                [&](const DataFolder& folder) { folder.storage().discard(exported.file); });
    } catch (const Error& error) {
      log_error(formatted("Transaction {} left a hidden file behind: {}", record.id, error.what()));
    }
  }
}

}  // namespace tablecast::dataset::bulk
