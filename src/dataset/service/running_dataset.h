// One open dataset, under one definition: the database that holds its objects (its location), the APIs to them, and the
// stream that captures their changes.
#pragma once

#include <atomic>
#include <memory>

#include "dataset/capture/dataset_feed.h"
#include "dataset/objects/objects.h"
#include "engine/plan_control.h"

namespace tablecast::dataset {

// Thread-safe.
class RunningDataset {
 public:
  // Connects to nothing, so it cannot fail for a location that is down. Follow it with start() or capture().
  RunningDataset(engine::DataFolder& folder, engine::PlanControl& plans, const engine::Streams& streams,
                 events::Topics& topics, const engine::Function& function, std::shared_ptr<const StoredDataset> stored);
  ~RunningDataset();

  Objects& objects() { return objects_; }
  Transactions& transactions() { return *transactions_; }
  run::StreamReport stream_report() const { return plans_.stream_report(function_).value_or(stream_->report()); }
  std::optional<Timestamp> last_capture() const { return dataset::last_capture(target_); }

  // That of an outside location, while the server is paused. Only its report and check() may be used.
  bool is_off() const { return is_off_; }

  std::string check();
  void start();
  // Returns once all that the location had committed is in the topics and the tables.
  void capture();
  // Loads every table afresh.
  void take_snapshot();
  // A write before the first snapshot, or the one that starts capture, would make no event. Call this before each.
  void await_first_snapshot();
  // Ends the bulk transaction in progress, and routes what is pending. No other call may overlap or follow it.
  void drain();
  // Ends the waits of the others, as the dataset is about to be destroyed.
  void interrupt() { interruption_.request_stop(); }

 private:
  std::shared_ptr<const DatasetFeed> follow(bool captures_now);
  void capture_locked() REQUIRES(capturing_);
  void wait_until_stored(const CountedPosition& position);
  CountedPosition stored_position() const;
  void settle_migration();

  catalog::Catalog& catalog_;
  engine::PlanControl& plans_;
  const FunctionKey function_;
  const std::shared_ptr<const StoredDataset> stored_;
  const bool is_off_;
  const EventTarget target_;
  const std::shared_ptr<run::Stream> stream_;
  std::stop_source stop_;
  std::stop_source interruption_;
  const std::stop_callback<std::function<void()>> on_shutdown_;
  Location location_;
  Objects objects_;
  std::optional<Transactions> transactions_;
  Mutex capturing_;
  std::atomic<bool> has_position_;
};

}  // namespace tablecast::dataset
