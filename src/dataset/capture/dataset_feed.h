// The source of the stream that turns a dataset's changes into versions of tables. It passes on the changes from the
// dataset's location, through an EventEmitter. A dataset with a captureInterval takes them in batches, each called a
// *capture*; any other takes them as they come.
#pragma once

#include <condition_variable>
#include <functional>
#include <optional>

#include "base/error.h"
#include "base/mutex.h"
#include "dataset/capture/event_emitter.h"

namespace tablecast::dataset {

// When changes were last taken on a dataset that has a captureInterval, or else when it was applied.
std::optional<Timestamp> last_capture(const EventTarget& target);

// Thread-safe. What it is given must outlive each follow().
class DatasetFeed : public connect::ChangeFeed {
 public:
  struct Parts {
    const EventTarget& target;
    Location& location;
    std::function<void()> prepare;  // Called first in each follow().
    std::function<CountedPosition()> stored_position;
  };

  // With `captures_now`, it starts by taking all that is pending, whether or not that is due.
  DatasetFeed(Parts parts, bool captures_now) : parts_(std::move(parts)), owes_capture_(captures_now) {}

  // Returns where that capture ended, once its events are durable and the stream has its changes. Throws the first
  // failure.
  CountedPosition wait_for_capture(const std::stop_token& stop) const;

  std::size_t slots() const override { return parts_.location.schemas().size(); }
  connect::FeedShape shape() const override { return connect::FeedShape::mirror; }
  void follow(const connect::Session& session, const connect::FeedStart& start,
              connect::ChangeSink& sink) const override;
  void release(const connect::Session& session, const std::string& notes) const override;

 private:
  void follow_location(const connect::Session& session, const connect::FeedStart& start,
                       connect::ChangeSink& sink) const;
  void capture(const connect::Session& session, EventEmitter& emitter, bool snapshot) const;
  void sleep_until_due(const std::stop_token& stop, EventEmitter& emitter) const;

  const Parts parts_;
  mutable Mutex mutex_;
  mutable std::condition_variable_any changed_;
  mutable bool owes_capture_ GUARDED_BY(mutex_);
  mutable CountedPosition captured_ GUARDED_BY(mutex_);
  mutable std::optional<Error> failure_ GUARDED_BY(mutex_);
};

}  // namespace tablecast::dataset
