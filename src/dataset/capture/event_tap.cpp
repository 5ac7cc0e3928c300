#include "dataset/capture/event_tap.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/limits.h"
#include "base/text.h"
#include "dataset/capture/change_events.h"

namespace tablecast::dataset {
namespace {

// Events share a sync until the feed has no more, or one of these is reached.
constexpr std::size_t most_buffered_events = 4'096;
constexpr std::size_t most_buffered_bytes = 8 * limits::mebibyte;
constexpr std::chrono::milliseconds longest_buffering{2};

std::string_view take_word(std::string_view& text) {
  const auto word = text.substr(0, text.find(' '));
  text.remove_prefix(std::min(text.size(), word.size() + 1));
  return word;
}

std::int64_t take_number(std::string_view& text) { return parse_integer(take_word(text)).value_or(0); }

std::string mark_name(const StoredDataset& dataset) { return mark_prefix(dataset.id) + "events"; }

}  // namespace

CountedPosition CountedPosition::parse(std::string_view text, const std::string& id) {
  if (take_word(text) != id) return {};
  return {take_number(text), take_number(text), std::string(text)};
}

std::string CountedPosition::text(const std::string& id) const {
  return formatted("{} {} {} {}", id, epoch, count, of_location);
}

std::string notes_under(const std::string& id, std::string_view notes) { return formatted("{} {}", id, notes); }

std::string notes_of(const std::string& id, std::string_view text) {
  return take_word(text) == id ? std::string(text) : "";
}

EventMark EventOutlet::mark() const {
  const auto stored = topics.mark(mark_name(dataset)).value_or("");
  std::string_view text = stored;
  const auto emitted = take_number(text);
  return {CountedPosition::parse(text, dataset.id), emitted};
}

EventEmitter::EventEmitter(const EventOutlet& outlet, CountedPosition position, std::string notes, ChangeSink& stream)
    : outlet_(outlet),
      stream_(stream),
      position_(std::move(position)),
      mark_(outlet.mark()),
      count_(position_.count),
      notes_(std::move(notes)) {}

void EventEmitter::describe(std::size_t slot, const connect::FeedTable& table) { stream_.describe(slot, table); }

void EventEmitter::add(const connect::Change& change) {
  if (++count_ > mark_.emitted || position_.epoch != mark_.commit.epoch) {
    const auto earlier = events_.size();
    add_events(change, outlet_.name, outlet_.dataset.definition, events_);
    if (earlier == 0 && !events_.empty()) buffering_since_ = std::chrono::steady_clock::now();
    for (const auto& added : events_ | std::views::drop(earlier)) event_bytes_ += added.event.body.size();
    if (events_.size() >= most_buffered_events || event_bytes_ >= most_buffered_bytes) append_events();
  }
  stream_.add(change);
  owes_commit_ = false;  // The next one ends both transactions.
}

void EventEmitter::load(std::size_t slot, Scan rows) {
  if (!std::exchange(is_loading_, true)) {
    if (!events_.empty()) append_events();
    position_ = {std::max(position_.epoch, mark_.commit.epoch) + 1};
    count_ = 0;
  }
  stream_.load(slot, std::move(rows));
  owes_commit_ = false;
}

void EventEmitter::commit(std::string_view position) {
  position_.count = count_;
  position_.of_location = position;
  owes_commit_ = true;
  is_loading_ = false;
  if (events_.empty() || std::chrono::steady_clock::now() - buffering_since_ >= longest_buffering) pass_commit();
}

void EventEmitter::caught_up() {
  pass_commit();
  stream_.caught_up();
}

void EventEmitter::flush() {
  if (count_ > mark_.emitted || position_.epoch != mark_.commit.epoch) append_events();
  caught_up();
}

void EventEmitter::pass_commit() {
  if (!events_.empty()) append_events();
  if (std::exchange(owes_commit_, false)) stream_.commit(position_.text(outlet_.dataset.id));
}

void EventEmitter::append_events() {
  mark_ = {position_, count_};
  const auto mark = formatted("{} {}", count_, position_.text(outlet_.dataset.id));
  outlet_.topics.append({outlet_.project, std::exchange(events_, {}), {{mark_name(outlet_.dataset), mark}}});
  event_bytes_ = 0;
}

// A position from before a snapshot may mean something else to the feed now.
std::string EventEmitter::durable_position() {
  auto durable = CountedPosition::parse(stream_.durable_position(), outlet_.dataset.id);
  return durable.epoch == position_.epoch ? std::move(durable.of_location) : "";
}

void EventEmitter::remember(const std::string& notes) {
  stream_.remember(notes_under(outlet_.dataset.id, notes));
  notes_ = notes;
}

}  // namespace tablecast::dataset
