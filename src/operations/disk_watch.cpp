#include "operations/disk_watch.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/log_records.h"
#include "base/retry.h"

namespace tablecast::operations {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using State = DiskOutlook::State;

constexpr std::chrono::seconds sample_interval(60);
constexpr std::chrono::hours longest_memory(24);
// LIMIT: The disk is filling once this many reserves are left, or it would be full in this time.
constexpr int reserves_at_warning = 4;
constexpr std::chrono::days notice(3);

std::int64_t size_of(const Path& file) {
  std::error_code missing;
  const auto bytes = file_size(file, missing);
  return missing ? 0 : static_cast<std::int64_t>(bytes);
}

// Files may come and go meanwhile.
std::int64_t bytes_under(const Path& folder) {
  std::int64_t bytes = 0;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry(folder, gone); entry != end(entry); entry.increment(gone)) {
    if (entry->is_symlink(gone)) continue;
    bytes += entry->is_directory(gone) ? bytes_under(*entry) : size_of(*entry);
  }
  return bytes;
}

std::int64_t sum_of(const std::map<std::string, std::int64_t>& sizes) {
  return std::ranges::fold_left(sizes | std::views::values, std::int64_t{0}, std::plus());
}

Json to_json(const DiskOutlook& outlook) {
  constexpr double seconds_per_day = 86'400;
  return {{"state", DiskOutlook::states.name(outlook.state)},
          {"disk_bytes", outlook.space.size},
          {"free_bytes", outlook.space.free},
          {"reserve_bytes", outlook.space.reserve},
          {"growth_bytes_per_day",
           outlook.bytes_per_second.transform([](double rate) { return std::llround(rate * seconds_per_day); })},
          {"full_at", outlook.full_at.transform(format_timestamp)}};
}

}  // namespace

std::map<std::string, std::int64_t> database_sizes(const Home& home) {
  const auto with_log = [](const Path& file) { return size_of(file) + size_of(Path(file).concat("-wal")); };
  return {{"catalog", with_log(home.catalog())},
          {"events", with_log(home.events())},
          {"datasets", bytes_under(home.datasets())}};
}

DiskWatch::DiskWatch(engine::DataFolder& folder, const engine::TopologySource& topologies, events::Topics& topics)
    : folder_(folder),
      topologies_(topologies),
      topics_(topics),
      thread_([this](const std::stop_token& stop) { keep_watching(stop); }) {}

// Caches and scratch files are left out, as they have bounds.
void DiskWatch::take_sample(std::chrono::seconds unless_within) {
  const auto time = Clock::now();
  if (const Lock lock(mutex_); !samples_.empty() && time - samples_.back().time < unless_within) return;
  auto bytes = sum_of(database_sizes(folder_.home()));
  if (!folder_.store().is_in_bucket()) bytes += folder_.catalog().readers.read()->files.loose_size().bytes;
  const Lock lock(mutex_);
  // One that a person asked for gives way to the next.
  if (samples_.size() > 1 && samples_.back().time - samples_[samples_.size() - 2].time < sample_interval)
    samples_.pop_back();
  samples_.push_back({time, bytes});
  while (time - samples_.front().time > longest_memory) samples_.pop_front();
}

DiskOutlook DiskWatch::outlook() {
  DiskOutlook outlook{.space = folder_.disk().space()};
  const auto [size, free, reserve] = outlook.space;
  const Lock lock(mutex_);
  // By least squares, as the folder swells and shrinks between rounds of upkeep.
  const auto count = static_cast<double>(samples_.size());
  double times = 0, sizes = 0, squares = 0, products = 0, watched = 0;
  for (const auto& [time, bytes] : samples_) {
    watched = Seconds(time - samples_.front().time).count();
    const auto growth = static_cast<double>(bytes - samples_.front().bytes);
    times += watched;
    sizes += growth;
    squares += watched * watched;
    products += watched * growth;
  }
  if (watched >= 1)
    outlook.bytes_per_second = ((count * products) - (times * sizes)) / ((count * squares) - (times * times));
  Seconds left = std::chrono::years(100);
  if (outlook.bytes_per_second > 0) {
    const Seconds forecast(static_cast<double>(std::max<std::int64_t>(free - reserve, 0)) / *outlook.bytes_per_second);
    if (forecast < left) outlook.full_at = now() + std::chrono::round<std::chrono::seconds>(left = forecast);
  }

  // A first load must not pass for the usual growth, so a forecast reaches only some way past what was watched.
  const Seconds reach = watched < 5 * 60 ? Seconds() : std::min<Seconds>(notice, Seconds(24 * watched));
  // It takes a margin to leave a state, so that one cause gives one event.
  const double margin = state_ == State::ok ? 1 : 1.25;
  const auto reserves =
      reserve == 0 ? 2.0 * reserves_at_warning : static_cast<double>(free) / static_cast<double>(reserve);
  if (reserves < (state_ == State::full ? margin : 1)) {
    state_ = State::full;
  } else {
    state_ = reserves < margin * reserves_at_warning || left < margin * margin * reach ? State::filling : State::ok;
  }
  outlook.state = state_;
  return outlook;
}

// A script may ask in a loop, so with a long history the last answer serves for a while.
Json DiskWatch::largest_tables() {
  constexpr std::size_t most_tables = 10;
  const Lock lock(listing_);
  const auto start = Clock::now();
  if (start < tables_expiry_) return parse_json(tables_);
  const auto topology = topologies_.current();
  const auto reader = folder_.catalog().readers.read();
  std::vector<std::pair<std::int64_t, TableKey>> largest;
  for (const auto& [table, bytes] : reader->files.bytes_by_table()) {
    if (topology->tables().contains(table)) largest.emplace_back(bytes, table);
  }
  std::ranges::sort(largest, std::greater());
  Json tables = Json::array();
  for (const auto& [bytes, key] : largest | std::views::take(most_tables)) {
    const engine::Table& table = topology->tables().at(key);
    tables.push_back({{"project", std::ranges::find(topology->projects(), table.project, &engine::Project::key)->name},
                      {"table", table.name.text()},
                      {"bytes", bytes},
                      {"versions", reader->versions.count(key)},
                      {"keep", topology->keep(table)}});
  }
  tables_ = to_text(tables);
  if (const auto time = Clock::now() - start; time > std::chrono::milliseconds(250)) tables_expiry_ = start + 20 * time;
  return tables;
}

Json DiskWatch::report() {
  take_sample(std::chrono::seconds(1));
  const Home& home = folder_.home();
  auto parts = database_sizes(home);
  const auto stored = folder_.catalog().readers.read()->files.loose_size().bytes;
  const bool is_in_bucket = folder_.store().is_in_bucket();
  parts["store"] = is_in_bucket ? 0 : stored;
  parts["caches"] = bytes_under(is_in_bucket ? home.store() : home.store() / "hashes");
  parts["environments"] = bytes_under(home.root / "environments");
  parts["scratch"] = bytes_under(home.scratch());
  Json report = to_json(outlook());
  report.update({{"used_bytes", sum_of(parts)},
                 {"parts", parts},
                 {"bucket_bytes", is_in_bucket ? Json(stored) : Json()},
                 {"tables", largest_tables()}});
  return report;
}

// The mark commits with the event, so each change is announced once, whatever is killed.
void DiskWatch::announce(const DiskOutlook& outlook) {
  const auto topology = topologies_.current();
  const std::string state(DiskOutlook::states.name(outlook.state));
  for (const auto& project : topology->projects()) {
    const auto mark = formatted("failures/disk/{}", project.key.value);
    const State known = topics_.mark(mark)
                            .transform([](const auto& name) { return DiskOutlook::states.parse(name); })
                            .value_or(State::ok);
    if (known == outlook.state) continue;
    const char* name = outlook.state < known          ? "DiskRecoveredEvent"
                       : outlook.state == State::full ? "DiskFullEvent"
                                                      : "DiskFillingEvent";
    Json body{{"project", project.name}};
    body.update(to_json(outlook));
    topics_.append({project.key,
                    {{std::string(events::failures_topic), {.name = name, .subject = "disk", .body = to_text(body)}}},
                    {{mark, state}}});
  }
}

void DiskWatch::keep_watching(const std::stop_token& stop) {
  std::optional<State> announced;
  std::shared_ptr<const engine::Topology> announced_to;
  std::string last_error;
  do {
    try {
      folder_.disk().tend_ballast();
      take_sample(sample_interval);
      const DiskOutlook present = outlook();
      const auto topology = topologies_.current();
      if (present.state == announced && topology == announced_to) continue;
      if (present.state != announced.value_or(State::ok)) {
        log_record(present.state == State::ok ? LogLevel::info : LogLevel::error, "The disk's state changed",
                   {{"state", std::string(DiskOutlook::states.name(present.state))},
                    {"free_bytes", std::to_string(present.space.free)}});
      }
      announce(present);
      announced = present.state;
      announced_to = topology;
    } catch (const std::exception& error) {
      if (std::exchange(last_error, error.what()) != error.what())
        log_error(formatted("The disk is not being watched: {}", last_error));
    }
  } while (sleep_unless_stopped(std::chrono::seconds(2), stop));
}

}  // namespace tablecast::operations
