#include "sql/incremental/refresh.h"

#include <algorithm>

#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include "base/encoding.h"
#include "base/ids.h"
#include "base/text.h"
#include "diff/diff.h"
#include "diff/net_change.h"
#include "sql/incremental/reach.h"
#include "sql/incremental/stages.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/file_writer.h"

namespace tablecast::sql {
namespace {

using Change = std::array<Batches, 2>;  // The rows that go, and those that come.

// Work on this many rows costs less than deciding about it.
constexpr std::int64_t negligible_rows = 2'000;
// What a row costs, against reading one in a full run: to find and fetch it, to feed it to both sides of a
// subtraction, to compare it with an earlier version, and to write it.
constexpr std::int64_t fetch_cost = 40, feed_cost = 6, diff_cost = 8, write_cost = 20;

// Change it with anything that gives a stage other rows or columns, so that what is stored is built afresh.
constexpr std::string_view design = "1";

std::string layout_of(const SqlQuery& query, const Inputs& inputs) {
  std::string text = formatted("{} {} {}", design, duckdb::DuckDB::LibraryVersion(), query.text);
  for (const auto& input : inputs.tables) text += input.name + encode(input.schema) + encode(input.parts.at(0).schema);
  return content_hash(text);
}

// Adds up the stored totals in table 1 and those of the rows that come in table 2, less those that go in table 0.
std::string merge_of(const Totals& totals, std::size_t first_table) {
  std::vector<std::string> keys, columns;
  for (std::size_t i = 0; i < totals.keys; ++i) keys.push_back(formatted("c{}", i));
  const auto count = [](std::size_t at) { return formatted("sum(sign * c{})::BIGINT", at); };
  columns = keys;
  columns.push_back(formatted("CASE WHEN {0} < 0 THEN error('A group lacks rows') ELSE {0} END", count(totals.keys)));
  for (const auto kind : totals.columns) {
    const auto at = columns.size();
    columns.push_back(
        kind == Totals::Kind::count ? count(at)
        : kind == Totals::Kind::sum
            ? formatted("CASE WHEN {0} > 0 THEN sum(CASE sign WHEN 1 THEN c{1} ELSE -c{1} END) END", count(at - 1), at)
            : formatted("tablecast_float_totals(c{}, sign)", at));
  }
  for (std::size_t i = 0; i < columns.size(); ++i) columns[i] += formatted(" AS merged{}", i);
  std::vector<std::string> parts;
  for (const std::size_t table : {1, 2, 0}) {
    parts.push_back(
        formatted("SELECT *, {} AS sign FROM ({})", table == 0 ? -1 : 1, select_from_feed(first_table + table)));
  }
  const auto select = formatted("SELECT {} FROM ({})", join(columns, ", "), join(parts, " UNION ALL "));
  return keys.empty() ? select
                      : formatted("{} GROUP BY {} HAVING {} <> 0", select, join(keys, ", "), count(totals.keys));
}

class Refresher {
 public:
  Refresher(Evaluation& evaluation, const Refresh& request)
      : evaluation_(evaluation), inputs_(evaluation.inputs()), request_(request), input_count_(inputs_.tables.size()) {}

  Refreshed run() {
    for (auto& input : inputs_.tables) {
      if (input.parts.empty()) input.parts.push_back({.schema = input.schema});
    }
    BoundQuery query = bind_without_ctes(evaluation_);
    if (auto appended = append(query)) return {.stages = {{.added = std::move(*appended)}}, .appends = true};
    if (!request_.obstacle.empty()) throw NeedsFullRun(request_.obstacle);

    Refreshed done{.layout = layout_of(request_.query, inputs_)};
    auto stages = split_into_stages(evaluation_, std::move(query));
    const bool has_state = done.layout == request_.layout && request_.stages.size() == stages.size();
    for (std::size_t i = 0; i < input_count_; ++i) {
      const Scan& now = inputs_.tables[i].parts[0];
      tables_.push_back({has_state ? request_.old_inputs.at(i) : now, now});
    }
    for (std::size_t i = 0; i < stages.size(); ++i) {
      Stage& stage = stages[i];
      const ResultOptions options = i + 1 == stages.size() ? evaluation_.options() : ResultOptions();
      Table& table = tables_.emplace_back(has_state ? request_.stages[i] : Scan());
      if (has_state && table.old.schema != stage.schema)
        throw NeedsFullRun("its table has other columns than it gives");
      auto change = has_state ? update(stage, options, table) : std::nullopt;
      if (has_state && !change && is_dear_to_keep(i))
        return {.reason = reason_, .is_ordered = stages.back().is_ordered};
      done.stages.push_back(change ? std::move(*change) : compute(stage, options, table));
      if (i + 1 < stages.size()) inputs_.tables[input_count_ + i].parts = {table.now};
    }
    done.is_ordered = stages.back().is_ordered;
    if (!has_state) done.reason = "its query or an input's columns changed";
    if (has_state && 2 * rows_read_whole_ > input_rows_) done.reason = reason_;
    return done;
  }

 private:
  struct Table {
    Scan old;
    Scan now;
    std::optional<diff::RowExchange> exchange;  // Once it is needed.
  };

  Path new_file() const { return from_file_uri(request_.folder) / (random_id() + ".parquet"); }

  Scan write(BoundQuery query, const Schema& schema, const ResultOptions& options, bool may_use_threads) {
    const auto statement = evaluation_.prepare_whole(std::move(query), may_use_threads);
    store::FileWriter writer(new_file(), schema);
    for (auto result = evaluation_.execute(*statement, options); const auto batch = result.next();)
      writer.write(*batch);
    return Scan::of_files(schema, {writer.finish()});
  }

  Scan write(const Batches& batches, const Schema& schema) const {
    if (rows_in(batches) == 0) return {.schema = schema};
    store::FileWriter writer(new_file(), schema);
    for (const auto& batch : batches) writer.write(*batch);
    return Scan::of_files(schema, {writer.finish()});
  }

  // Only the new rows, if the query adds some to its own table.
  std::optional<Scan> append(BoundQuery& query) {
    auto* scan = request_.own_input ? scan_appended_to(*query.plan, *request_.own_input) : nullptr;
    if (scan == nullptr) return std::nullopt;
    const Input& own = inputs_.tables[*request_.own_input];
    const Schema schema = result_schema(evaluation_.context(), query.types, query.names, evaluation_.options());
    if (schema != own.parts[0].schema) return std::nullopt;
    feed_from(*scan, add_table(own.schema, Batches()));
    const bool is_repeatable = break_ties(evaluation_.context(), *query.plan).empty();
    return write(std::move(query), schema, evaluation_.options(), is_repeatable);
  }

  std::size_t add_table(const Schema& schema, std::optional<Batches> rows) {
    inputs_.tables.push_back({{"changed rows", schema}, std::move(rows)});
    return inputs_.tables.size() - 1;
  }

  static std::vector<std::string> keys_of(const Stage& stage) {
    std::vector<std::string> keys;
    for (std::size_t i = 0; stage.totals && i < stage.totals->keys; ++i) keys.push_back(stage.schema[i].name);
    return keys;
  }

  // Under a checksum of sorts, what later stages learn about a new file is kept for them.
  static Scan named(Scan scan) {
    for (DataFile* file : files_in(scan)) file->checksum = random_id();
    return scan;
  }

  StageChange compute(Stage& stage, const ResultOptions& options, Table& table) {
    Scan rows = write(std::move(stage.query), stage.schema, options, stage.may_use_threads);
    table.now = rows.rows == 0 ? Scan{.schema = rows.schema} : named(rows);
    return {.is_whole = true, .added = std::move(rows), .keys = keys_of(stage)};
  }

  // Whether most of the work is being done anyway, and writing the hidden tables from that stage on would double it.
  bool is_dear_to_keep(std::size_t first_stage) const {
    std::int64_t given = 0, hidden = 0;
    for (std::size_t i = 0; i < input_count_; ++i) given += tables_[i].now.rows;
    for (auto i = first_stage; i + 1 < request_.stages.size(); ++i) hidden += request_.stages[i].rows;
    return 2 * rows_read_whole_ > given && hidden > negligible_rows && hidden * write_cost > given;
  }

  // Nothing if it is better to run the stage whole.
  std::optional<StageChange> update(Stage& stage, const ResultOptions& options, Table& table) {
    const Reach reach(*stage.body, drop_unused_columns(*stage.query.plan), inputs_);
    std::int64_t rows = 0;
    for (const auto& leaf : reach.leaves()) {
      const auto own = tables_[leaf.table].now.rows;
      if (leaf.table < input_count_) input_rows_ += own;
      // To order what the stages below have kept up to date is the least that can be done.
      if (leaf.table < input_count_ || (own > negligible_rows && !stage.is_ordered)) rows += own;
    }
    const auto terms = plan_terms(stage, reach, table.old.rows);
    if (!terms) {
      if (rows > rows_read_whole_) reason_ = terms.error();
      rows_read_whole_ += rows;
      return std::nullopt;
    }
    Change change = evaluate(stage, options, reach.leaves(), *terms);
    diff::cancel_out(change[0], change[1]);
    if (stage.totals && rows_in(change[0]) + rows_in(change[1]) > 0)
      change = merge(stage, table.old, std::move(change));

    StageChange stored{false, write(change[0], stage.schema), write(change[1], stage.schema), keys_of(stage)};
    table.now = table.old;
    if (stored.removed.rows + stored.added.rows == 0) return stored;
    table.now.layers.push_back({named(stored.added).files(), named(stored.removed).files(), stored.keys});
    table.now.rows += stored.added.rows - stored.removed.rows;
    // It computed the old rows afresh. If they are not the stored ones, nothing that it computed can be trusted.
    if (!stage.totals && !inputs_.finder.has_rows(table.old, change[0], inputs_.workspace)) {
      throw NeedsFullRun("a row did not come out as it had before");
    }
    return stored;
  }

  // What one changed leaf adds to a stage's change, with the leaves before it as they are and those after as they were.
  struct Term {
    std::size_t changed;
    Change change;
    std::vector<Sides> tables;
    std::vector<Pick> picks;
  };

  // Sets the table's exchange, unless that has over `most` rows or would cost more than `work` to find.
  bool find_exchange(Table& table, std::int64_t most, std::int64_t work) const {
    if (table.exchange) return table.exchange->rows() <= most + 2 * negligible_rows;
    auto files = diff::exchange_between(table.now.schema, table.old.layers, table.now.layers);
    // Where layers were merged or replaced, most of their rows may be in the new ones too.
    const auto dropped = std::ranges::mismatch(table.old.layers, table.now.layers).in1;
    const auto repeated = diff::exchange_between(table.now.schema, {}, {dropped, table.old.layers.end()}).rows();
    if (files.rows() - 2 * repeated > most) return false;
    if (repeated > negligible_rows) {
      if (files.rows() * diff_cost > work) return false;
      const diff::Diff difference(files.removed, files.added, {}, inputs_.workspace);
      if (difference.counts().inserted + difference.counts().deleted > most) return false;
      files = difference.exchange();
    }
    table.exchange = std::move(files);
    return true;
  }

  // In the columns that `leaf` uses.
  Change change_of(const Leaf& leaf) const {
    const auto& [removed, added] = tables_[leaf.table].exchange.value();
    Change change{inputs_.finder.read(removed, leaf.columns, inputs_.workspace),
                  inputs_.finder.read(added, leaf.columns, inputs_.workspace)};
    diff::cancel_out(change[0], change[1]);
    return change;
  }

  // A refresh holds its rows in memory, where a full run would spill.
  std::int64_t most_rows() const { return evaluation_.settings().memory_bytes / 2'000; }

  // Or why it is better to run the stage whole.
  std::expected<std::vector<Term>, std::string> plan_terms(const Stage& stage, const Reach& reach,
                                                           std::int64_t result_rows) {
    const auto& leaves = reach.leaves();
    std::int64_t work = negligible_rows * fetch_cost + result_rows * write_cost;
    std::vector<Sides> sides;
    for (const auto& leaf : leaves) {
      work += tables_[leaf.table].now.rows;
      sides.push_back({&tables_[leaf.table].old, &tables_[leaf.table].old});
    }
    std::int64_t budget = std::min(work / fetch_cost, most_rows());
    for (auto left = budget; const auto& leaf : leaves) {
      if (!find_exchange(tables_[leaf.table], left, work)) {
        return std::unexpected(
            formatted("'{}' was replaced, or a large part of it changed", inputs_.tables[leaf.table].name));
      }
      left -= std::max<std::int64_t>(tables_[leaf.table].exchange->rows() - 2 * negligible_rows, 0);
    }
    std::vector<Term> terms;
    for (std::size_t i = 0; i < leaves.size(); ++i) {
      const Table& table = tables_[leaves[i].table];
      auto change = change_of(leaves[i]);
      if (const auto rows = rows_in(change[0]) + rows_in(change[1]); rows > 0) {
        sides[i][1] = &table.now;
        if (stage.is_ordered) return std::unexpected("it orders all the rows of an input");
        budget -= rows;
        auto picks = reach.follow(i, change, sides, budget);
        if (!picks) return std::unexpected(picks.error());
        for (std::size_t other = 0; other < leaves.size(); ++other) {
          if ((*picks)[other].kind != Pick::Kind::whole) continue;
          budget -= sides[other][1]->rows * feed_cost / fetch_cost;
          if (budget < 0)
            return std::unexpected(formatted("no equality leads from the change to the rows of '{}'",
                                             inputs_.tables[leaves[other].table].name));
        }
        terms.push_back({i, std::move(change), sides, std::move(*picks)});
      }
      sides[i] = {&table.now, &table.now};
    }
    return terms;
  }

  void offer(const Term& term, std::size_t side, const std::vector<Leaf>& leaves, std::size_t first_table) {
    for (std::size_t i = 0; i < leaves.size(); ++i) {
      if (side == 1 && i != term.changed) continue;
      Input& offered = inputs_.tables[first_table + i];
      const Pick& pick = term.picks[i];
      offered.parts = {*term.tables[i].at(side)};
      offered.batches.reset();
      if (pick.kind == Pick::Kind::change) offered.batches = term.change.at(side);
      if (pick.kind != Pick::Kind::found) continue;
      offered.batches =
          inputs_.finder.take(offered.parts[0], pick.places.at(side), leaves[i].columns, inputs_.workspace);
    }
  }

  void collect(ResultReader result, Batches& batches) {
    while (auto batch = result.next()) {
      held_bytes_ += arrow::util::TotalBufferSize(*batch);
      if (held_bytes_ > evaluation_.settings().memory_bytes / 4)
        throw NeedsFullRun("the change to its result is large");
      batches.push_back(std::move(batch));
    }
  }

  Change evaluate(Stage& stage, const ResultOptions& options, const std::vector<Leaf>& leaves,
                  const std::vector<Term>& terms) {
    Change change;
    if (terms.empty()) return change;
    const auto first_table = inputs_.tables.size();
    for (const auto& leaf : leaves) feed_from(*leaf.scan, add_table(inputs_.tables[leaf.table].schema, std::nullopt));
    duckdb::unique_ptr<duckdb::PreparedStatement> statement;
    for (const auto& term : terms) {
      for (const std::size_t side : {0, 1}) {
        offer(term, side, leaves, first_table);
        if (!statement) statement = evaluation_.prepare(std::move(stage.query));
        collect(evaluation_.execute(*statement, options), change.at(side));
      }
    }
    return change;
  }

  // From the totals of the rows that go and come, to the change of the stored totals.
  Change merge(const Stage& stage, const Scan& stored, Change parts) {
    const auto keys = keys_of(stage);
    Change change;
    if (keys.empty()) {
      const auto all = diff::exchange_between(stage.schema, {}, stored.layers);
      Change sum{inputs_.finder.read(all.added, stage.schema, inputs_.workspace),
                 inputs_.finder.read(all.removed, stage.schema, inputs_.workspace)};
      diff::cancel_out(sum[0], sum[1]);
      change[0] = std::move(sum[0]);
    } else {
      const auto positions = std::views::iota(0, static_cast<int>(keys.size())) | std::ranges::to<std::vector>();
      std::vector<store::Hash> groups;
      for (const auto& batch : parts | std::views::join)
        groups.append_range(store::hash_rows(*batch, positions, store::Equality::value));
      const auto places = inputs_.finder.find(stored, keys, groups, store::Equality::value, inputs_.workspace);
      change[0] = inputs_.finder.take(stored, places, stage.schema, inputs_.workspace);
    }
    const auto first_table = add_table(stage.schema, std::move(parts[0]));
    add_table(stage.schema, change[0]);
    add_table(stage.schema, std::move(parts[1]));
    collect(evaluation_.select(merge_of(*stage.totals, first_table)), change[1]);
    diff::cancel_out(change[0], change[1]);
    return change;
  }

  Evaluation& evaluation_;
  Inputs& inputs_;
  const Refresh& request_;
  const std::size_t input_count_;
  std::deque<Table> tables_;          // The inputs, and then each stage's result.
  std::int64_t input_rows_ = 0;       // Of each leaf that reads an input.
  std::int64_t rows_read_whole_ = 0;  // By the stages that were run whole.
  std::string reason_;                // For the largest such stage.
  std::int64_t held_bytes_ = 0;
};

}  // namespace

Refreshed refresh(Evaluation& evaluation, const Refresh& request) { return Refresher(evaluation, request).run(); }

}  // namespace tablecast::sql
