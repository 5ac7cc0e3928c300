#include "dataset/location/log_feed.h"

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "base/encoding.h"
#include "base/log.h"
#include "base/text.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/outbox_feed.h"
#include "dataset/schema/object_value.h"
#include "db/frame_rows.h"
#include "db/frame_sink.h"
#include "value/value_text.h"

namespace tablecast::dataset {

using namespace connect;
using namespace db;

namespace {

constexpr std::string_view position_prefix = "log ";

std::string short_hash(std::string_view text) { return content_hash(text).substr(0, 12); }

// Where a location's log has been read to.
struct LogPosition {
  std::string tables;   // A hash of the schemas' names, as of the last snapshot.
  std::string columns;  // Likewise, of their columns.
  // Where the outbox was left. It goes on from there when capture ends, so that none of its entries comes twice.
  std::string outbox;
  std::string log;

  static LogPosition of(const ObjectSchemas& schemas) {
    std::string tables, columns;
    for (const auto& schema : schemas) {
      tables += schema.name + ';';
      columns += schema.name + ';';
      for (const auto& [name, type] : schema.columns()) columns += formatted("{} {},", name, to_string(type));
    }
    return {short_hash(tables), short_hash(columns)};
  }

  // Nothing for a position of the outbox.
  static std::optional<LogPosition> parse(std::string_view text) {
    if (!text.starts_with(position_prefix)) return std::nullopt;
    text.remove_prefix(position_prefix.size());
    LogPosition position;
    for (auto* word : {&position.tables, &position.columns, &position.outbox}) {
      const auto end = text.find(' ');
      if (end == std::string_view::npos) return std::nullopt;
      *word = text.substr(0, end);
      text.remove_prefix(end + 1);
    }
    position.log = text;
    return position;
  }

  std::string text() const { return formatted("{}{} {} {} {}", position_prefix, tables, columns, outbox, log); }
};

void remove_files(const Scan& scan) {
  for (const auto& file : scan.files()) std::filesystem::remove(from_file_uri(file.uri));
}

// Turns a table's rows, as a log or its snapshot has them, into objects as object_value.h has them. Columns go by
// name: others are left out, and a property that the table did not have at the time is null.
class LoggedObjects {
 public:
  LoggedObjects(const ObjectSchema& schema, const Schema& logged) : schema_(schema), fields_(schema.fields()) {
    for (const auto& field : fields_) {
      const auto column = std::ranges::find(logged, field.name, &Column::name);
      columns_.push_back(column == logged.end() ? std::nullopt : std::optional<std::size_t>(column - logged.begin()));
    }
  }

  // Its rows are valid until the next call.
  Change change(Change logged) {
    arena_.clear();
    logged.before = object(logged.before, before_);
    logged.after = object(logged.after, after_);
    logged.transaction = made_by_unknown;
    return logged;
  }

  // Removes the files of `logged`.
  Scan scan(const Scan& logged, const Session& session) {
    FrameSink objects(session);
    objects.start(schema_.columns());
    FrameRows reader(logged, session.stop);
    for (Row row; !(row = reader.next()).empty();) {
      arena_.clear();
      row = object(row, after_);
      objects.add([row](std::size_t column, Arena& /*arena*/) { return row[column]; });
    }
    remove_files(logged);
    return objects.finish();
  }

 private:
  Row object(Row logged, std::vector<Value>& values) {
    if (logged.empty()) return {};
    values.assign(fields_.size(), {});
    try {
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (const auto column = columns_[i]) values[i] = loaded_value(fields_[i], logged[*column], arena_);
      }
      if (values.front().is_null()) fail(Code::invalid, "it has no id");
    } catch (const Error& error) {
      // It stays in the log, whatever is done to the row.
      fail(Code::diverged, "Row {} of table {} must be mended by SQL: {}", shown(values.front()), schema_.name,
           error.what());
    }
    return values;
  }

  const ObjectSchema& schema_;
  std::vector<Property> fields_;
  std::vector<std::optional<std::size_t>> columns_;  // Beside the fields.
  Arena arena_;
  std::vector<Value> before_;
  std::vector<Value> after_;
};

bool reads_log(const LinkPool& pool) { return pool.settings.captures && pool.kind.log() != nullptr; }

std::string feed_name(const LinkPool& pool) { return "tablecast_" + content_hash(pool.owner).substr(0, 16); }

std::unique_ptr<ChangeFeed> feed_of(const LinkPool& pool, const std::string& until = "") {
  std::vector<TableName> tables;
  for (const auto& schema : pool.schemas) tables.push_back({.name = schema.name});
  return pool.kind.log()->feed(std::move(tables), feed_name(pool), until);
}

Session session_at(const LinkPool& pool, const Session& stream) {
  return {pool.settings.connection, stream.scratch, stream.home, stream.stop, stream.log};
}

// One call of follow(), while capture is on. All that comes before a snapshot shares its commit.
class LogReader final : ChangeSink {
 public:
  LogReader(std::shared_ptr<LinkPool> pool, const Session& session, const FeedStart& start, ChangeSink& sink)
      : pool_(std::move(pool)),
        session_(session_at(*pool_, session)),
        start_(start),
        notes_(start.notes),
        sink_(sink) {}

  void follow() {
    for (std::size_t slot = 0; slot < pool_->schemas.size(); ++slot) {
      sink_.describe(slot, {pool_->schemas[slot].columns(), {"id"}});
    }
    const auto old = LogPosition::parse(start_.position);
    position_.outbox = old ? old->outbox : start_.position;
    if (old) position_.log = old->log;
    if (!old && !start_.position.empty()) {
      run(Step::outbox, *outbox_feed(pool_), {.position = start_.position, .until_caught_up = true});
    }
    if (start_.snapshot || !old || old->columns != position_.columns) reload();
    run(Step::following, *feed_of(*pool_), {position_.log, notes_, false, start_.until_caught_up});
  }

 private:
  enum class Step { outbox, backlog, snapshot, following };

  void run(Step step, const ChangeFeed& feed, const FeedStart& start) {
    step_ = step;
    feed.follow(session_, start, *this);
  }

  // Most of the backlog is read first, as a server with no slot to spare can only replace ours.
  void reload() {
    read_backlog("");
    run(Step::snapshot, *feed_of(*pool_), {"", notes_, true, true});
    read_backlog(snapshot_position_);
    for (const auto& [slot, rows] : snapshot_) {
      sink_.load(slot, LoggedObjects(pool_->schemas[slot], rows.schema).scan(rows, session_));
    }
    position_.log = snapshot_position_;
    sink_.commit(position_.text());
  }

  // Only a snapshot that a user asked for may skip changes, which then make no events.
  void read_backlog(const std::string& until) {
    if (position_.log.empty()) return;
    try {
      run(Step::backlog, *feed_of(*pool_, until), {position_.log, notes_, false, true});
    } catch (const Error& error) {
      if (!start_.snapshot || error.is_passing() || error.code() == Code::canceled) throw;
      log_error(formatted("A dataset takes a snapshot, and sends no events for the changes that it could not read: {}",
                          pool_->redacted(error).what()));
      position_.log.clear();
    }
  }

  void describe(std::size_t slot, const FeedTable& table) override {
    objects_.erase(slot);
    objects_.try_emplace(slot, pool_->schemas.at(slot), table.schema);
  }

  void add(const Change& change) override {
    if (step_ == Step::outbox) return sink_.add(change);
    if (step_ != Step::snapshot) sink_.add(objects_.at(change.slot).change(change));
  }

  void load(std::size_t slot, Scan rows) override {
    if (step_ == Step::outbox) return remove_files(rows);
    if (step_ != Step::snapshot) fail(Code::internal, "The log's feed took a snapshot that was not asked for");
    snapshot_[slot] = std::move(rows);
  }

  void commit(std::string_view position) override {
    if (step_ == Step::outbox) {
      position_.outbox = position;
    } else if (step_ != Step::snapshot) {
      position_.log = position;
    } else if (snapshot_position_.empty()) {
      snapshot_position_ = position;
    }
    if (step_ == Step::following) sink_.commit(position_.text());
  }

  void caught_up() override {
    if (step_ == Step::following) sink_.caught_up();
  }

  std::string durable_position() override {
    if (step_ != Step::following) return "";
    return LogPosition::parse(sink_.durable_position()).value_or(LogPosition()).log;
  }

  void remember(const std::string& notes) override {
    sink_.remember(notes);
    notes_ = notes;
  }

  const std::shared_ptr<LinkPool> pool_;
  const Session session_;
  const FeedStart& start_;
  std::string notes_;
  ChangeSink& sink_;
  Step step_ = Step::outbox;
  LogPosition position_ = LogPosition::of(pool_->schemas);
  std::map<std::size_t, LoggedObjects> objects_;
  std::map<std::size_t, Scan> snapshot_;
  std::string snapshot_position_;
};

class LogFeed final : public ChangeFeed {
 public:
  explicit LogFeed(std::shared_ptr<LinkPool> pool) : pool_(std::move(pool)) {}

  std::size_t slots() const override { return pool_->schemas.size(); }
  FeedShape shape() const override { return FeedShape::mirror; }

  void follow(const Session& session, const FeedStart& start, ChangeSink& sink) const override {
    try {
      pool_->settings.captures ? LogReader(pool_, session, start, sink).follow() : follow_outbox(session, start, sink);
    } catch (const Error& error) {
      throw pool_->redacted(error);
    }
  }

  void release(const Session& session, const std::string& notes) const override {
    try {
      if (!notes.empty()) feed_of(*pool_)->release(session_at(*pool_, session), notes);
    } catch (const Error& error) {
      throw pool_->redacted(error);
    }
  }

 private:
  void follow_outbox(const Session& session, FeedStart start, ChangeSink& sink) const {
    if (!start.notes.empty()) end_capture(session, start.notes, sink);
    if (const auto logged = LogPosition::parse(start.position)) {
      start.position = logged->outbox;
      start.snapshot = true;
    }
    outbox_feed(pool_)->follow(session, start, sink);
  }

  // A refusal is no reason to hold the dataset up. The notes stay, so it is tried again at each start.
  void end_capture(const Session& session, const std::string& notes, ChangeSink& sink) const {
    try {
      release(session, notes);
      sink.remember("");
    } catch (const Error& error) {
      if (error.is_passing() || error.code() == Code::canceled) throw;
      pool_->kind.log()->report_unreleased(error, feed_name(*pool_));
    }
  }

  std::shared_ptr<LinkPool> pool_;
};

}  // namespace

std::shared_ptr<const ChangeFeed> log_feed(std::shared_ptr<LinkPool> pool) {
  return std::make_shared<LogFeed>(std::move(pool));
}

void check_log(LinkPool& pool) {
  if (!reads_log(pool)) return;
  try {
    pool.kind.log()->check({pool.settings.connection, pool.scratch, pool.home.root, pool.stop, log_info},
                           feed_name(pool));
  } catch (const Error& error) {
    throw pool.redacted(error);
  }
}

bool will_see_writes(const LinkPool& pool, std::string_view position) {
  const auto logged = LogPosition::parse(position);
  if (!reads_log(pool)) return !position.empty() && !logged;
  return logged && logged->tables == LogPosition::of(pool.schemas).tables;
}

}  // namespace tablecast::dataset
