#include "connect/postgres/feed/start.h"

#include "connect/postgres/feed/belongings.h"
#include "connect/postgres/feed/relation.h"
#include "connect/postgres/feed/requirements.h"
#include "connect/postgres/feed/snapshot.h"

namespace tablecast::connect::postgres {
namespace {

// While it waits for the table's lock, so does everybody else.
constexpr int identity_lock_seconds = 2;  // LIMIT

class Starter {
 public:
  Starter(const Session& session, FeedClient& client, const FeedOptions& options, const FeedStart& start,
          ChangeSink& sink)
      : session_(session), client_(client), options_(options), start_(start), sink_(sink), made_(client, start.notes) {}

  Started start() {
    made_.check_not_anothers(options_);
    claim_slot(client_, options_.slot);
    slot_ = find_slot(client_, options_.slot);
    tables_ = read_tables(client_, options_);
    check_needs();
    replication_ = std::make_unique<FeedClient>(session_, FeedClient::Use::replication);
    const auto timelines = read_timelines(*replication_);
    check_timeline(client_, start_.position, timelines);
    auto lsn = start_.position.empty() ? std::nullopt : resume_point(client_, start_.position, options_, tables_);

    prepare_tables();
    for (std::size_t i = 0; i < tables_.size(); ++i) {
      sink_.describe(i, Relation::of(client_, tables_[i], tables_[i].columns).described);
    }
    if (!lsn) lsn = begin();
    prepare_for_failover(session_, *replication_, options_.slot, made_.has_slot(options_.slot));
    auto position = Position::of(*lsn, client_.identity(), options_, tables_);
    position.timeline = timelines.back();
    sink_.commit(std::to_string(*lsn) + position.text_after_lsn());
    return {std::move(replication_), std::move(tables_), std::move(position)};
  }

 private:
  void check_needs() {
    const bool is_first = start_.position.empty();
    needs_.snapshot = start_.snapshot || options_.start_from == StartFrom::full;
    needs_.new_slot = is_first && (!slot_ || (!made_.has_slot(options_.slot) && !takes_backlog()));
    needs_.new_publication = !client_.is_true(
        formatted("EXISTS (SELECT FROM pg_publication WHERE pubname = {})", literal(options_.publication)));
    needs_.own_publication = needs_.new_publication || made_.has_publication(options_.publication);

    auto problems = server_problems(client_, needs_);
    problems.append_range(table_problems(client_, options_, tables_, needs_));
    if (is_first && slot_ && slot_->is_lost && !made_.has_slot(options_.slot)) {
      problems.push_back(
          formatted("The replication slot '{}' is invalidated. Run: SELECT pg_drop_replication_slot({});",
                    options_.slot, literal(options_.slot)));
    }
    if (is_first && slot_ && takes_backlog() && needs_.new_publication) {
      problems.push_back(formatted(
          R"(There is no publication '{}', and a new one cannot give what the slot '{}' already holds. Name an older )"
          R"(one in publication_name, or start from "full" or "tail")",
          options_.publication, options_.slot));
    }
    refuse(problems);
  }

  bool takes_backlog() const { return !needs_.snapshot && options_.start_from == StartFrom::head; }

  // In this order, as a published table with no identity cannot be updated.
  void prepare_tables() {
    for (const auto& table : tables_) {
      for (const auto& part : table.parts) {
        if (part.logs_old_rows) continue;
        const auto statement = full_identity_statement(part);
        at_place(statement, [&] {
          client_.execute(formatted("SET LOCAL lock_timeout = '{}s'; {}", identity_lock_seconds, statement));
        });
        session_.log(formatted("So that the log has whole old rows, ran: {}", statement));
      }
    }
    made_.keep_only(options_, sink_);
    if (needs_.own_publication) made_.publish(options_, tables_, sink_);

    // All that was judged must still be so, but for what was just done.
    auto prepared = read_tables(client_, options_);
    for (std::size_t i = 0; i < tables_.size(); ++i) {
      const auto* before = tables_[i].whole_listing(options_.publication);
      const auto* after = prepared[i].whole_listing(options_.publication);
      const bool keeps_listing = after && (!before || start_.position.empty() || *before == *after);
      for (auto& part : tables_[i].parts) part.logs_old_rows = true;
      tables_[i].listings = prepared[i].listings;
      if (!keeps_listing || tables_[i] != prepared[i]) {
        fail(Code::unavailable, "The table '{}' was altered as the stream began", tables_[i].shown);
      }
    }
  }

  // A slot that exists stays, so that the last position is good until the new one is durable. A temporary one then
  // marks the point from which it is read.
  Lsn begin() {
    if (slot_ && !slot_->is_lost && takes_backlog()) return slot_->confirmed;
    if (slot_ && made_.has_slot(options_.slot) && (slot_->is_lost || !has_free_slot(client_))) {
      drop_slot(client_, options_.slot);
      slot_.reset();
    }
    if (!slot_) made_.add_slot(options_.slot, sink_);
    const auto name = slot_ ? formatted("tablecast_start_{}", PQbackendPID(replication_->handle())) : options_.slot;
    const auto [lsn, snapshot] = create_slot(*replication_, name, slot_.has_value());
    if (!slot_) session_.log(formatted("Created the replication slot '{}'", name));
    if (needs_.snapshot) load_snapshot(session_, client_, snapshot, options_, tables_, sink_);
    if (slot_) drop_slot(*replication_, name);
    return lsn;
  }

  const Session& session_;
  FeedClient& client_;
  const FeedOptions& options_;
  const FeedStart& start_;
  ChangeSink& sink_;
  Belongings made_;
  std::optional<Slot> slot_;
  Tables tables_;
  Needs needs_;
  std::unique_ptr<FeedClient> replication_;
};

}  // namespace

Started start_feed(const Session& session, FeedClient& client, const FeedOptions& options, const FeedStart& start,
                   ChangeSink& sink) {
  return Starter(session, client, options, start, sink).start();
}

}  // namespace tablecast::connect::postgres
