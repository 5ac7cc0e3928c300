#include "events/event_file.h"

#include <array>

#include <fcntl.h>

#include "base/error.h"
#include "base/limits.h"
#include "catalog/migrations.h"

namespace tablecast::events {
namespace {

constexpr std::size_t event_page_bytes = 4 * limits::mebibyte;  // LIMIT

constexpr std::string_view first_format = R"sql(
CREATE TABLE topics (
  key INTEGER PRIMARY KEY,
  project INTEGER NOT NULL,
  name TEXT NOT NULL,
  kind TEXT NOT NULL,
  retention TEXT NOT NULL,
  dropped INTEGER NOT NULL DEFAULT 0,  -- Retention has taken the events up to this seq.
  delivered INTEGER,                   -- Those up to this seq are delivered or parked. Null with no receiver.
  UNIQUE (project, name)
) STRICT;

CREATE TABLE events (
  place INTEGER PRIMARY KEY,  -- topic * 2^42 + seq
  time INTEGER NOT NULL,
  id TEXT NOT NULL,
  name TEXT NOT NULL,
  dataset TEXT NOT NULL,
  schema TEXT NOT NULL,
  subject TEXT NOT NULL,
  body TEXT NOT NULL
) STRICT;

-- Copies, so that one parked event does not keep all later ones from retention.
CREATE TABLE parked (
  topic INTEGER NOT NULL REFERENCES topics,
  seq INTEGER NOT NULL,
  is_resending INTEGER NOT NULL,
  reason TEXT NOT NULL,
  time INTEGER NOT NULL,
  id TEXT NOT NULL,
  name TEXT NOT NULL,
  dataset TEXT NOT NULL,
  schema TEXT NOT NULL,
  subject TEXT NOT NULL,
  body TEXT NOT NULL,
  PRIMARY KEY (topic, seq)
) STRICT;
CREATE INDEX parked_by_state ON parked (topic, is_resending, seq);

CREATE TABLE marks (name TEXT PRIMARY KEY, value BLOB NOT NULL) STRICT, WITHOUT ROWID;
)sql";

constexpr std::array scripts{first_format};

// SQLite gives its log the mode of the file.
Path created_private(const Path& path) {
  open_file(path, O_RDWR | O_CREAT, 0600);
  return path;
}

}  // namespace

EventFile::EventFile(const Path& path) : writer(created_private(path)), reader(path) {
  at_place(path.string(), [&] { catalog::migrate(writer, scripts); });
  writer.execute_script("PRAGMA journal_size_limit = 67108864");
  reader.execute_script("PRAGMA query_only = ON");
}

StoredEvent read_event(catalog::Query& row) {
  StoredEvent event;
  event.seq = row.read<std::int64_t>();
  event.id = row.read<std::string>();
  event.time = row.read<Timestamp>();
  for (auto* text : {&event.name, &event.dataset, &event.schema, &event.subject, &event.body}) {
    *text = row.read<std::string>();
  }
  return event;
}

bool is_page_full(std::size_t body_bytes) { return body_bytes >= event_page_bytes; }

}  // namespace tablecast::events
