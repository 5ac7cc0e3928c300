#include "base/memory_budget.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/limits.h"

namespace tablecast {
namespace {

// About what a worker holds before it does anything.
constexpr std::int64_t least_bytes = 32 * limits::mebibyte;  // LIMIT
constexpr std::size_t most_remembered = 10'000;              // LIMIT
// Younger work may be waiting for a slow reader, or for a query of its own that is behind in the line.
constexpr std::chrono::seconds patience_with_younger(2);  // LIMIT
constexpr std::chrono::milliseconds poll_interval(50);

}  // namespace

MemoryBudget::Usage MemoryBudget::usage() {
  const Lock lock(mutex_);
  Usage usage{.size_bytes = size_, .waiting = std::ranges::count(work_, Phase::waiting, &Work::phase)};
  for (Process& process : processes_) {
    if (process.work == nullptr && !process.is_killed) {
      try {
        process.bytes = process.child->memory().private_bytes + process.child->descendants_bytes();
      } catch (const Error&) {
        process.bytes = 0;  // It has ended.
      }
    }
    usage.used_bytes += process.bytes;
  }
  return usage;
}

std::int64_t MemoryBudget::small_bytes() const { return std::max(size_ / 16, 2 * least_bytes); }

bool MemoryBudget::may_start(Work& work) {
  // Idle workers do not count, as they give way.
  std::int64_t taken = 0;
  std::int64_t held = 0;
  const Work* first = nullptr;
  bool first_waits_for_older = false;
  for (const Work& other : work_) {
    if (other.phase == Phase::running) {
      const auto bytes = other.process != nullptr ? other.process->bytes : 0;
      held += bytes;
      taken += std::max(other.expected_bytes, bytes);
    } else if (other.phase == Phase::waiting && first == nullptr) {
      first = &other;
      first_waits_for_older = taken + other.expected_bytes > size_;
    }
  }
  const bool fits = taken + work.expected_bytes <= size_;
  // Older work may be waiting for it, as a function does for its own query. So room that is only set aside will do.
  if (!fits && work.expected_bytes <= small_bytes() && held + work.expected_bytes <= size_) {
    if (!work.due) work.due = Clock::now() + patience_with_younger;
    return Clock::now() >= *work.due;
  }
  // Small work goes ahead only while that delays no one.
  if (&work != first) return fits && first_waits_for_older && work.expected_bytes <= small_bytes();
  if (fits || first_waits_for_older) {
    work.due.reset();
    return fits;
  }
  if (!work.due) work.due = Clock::now() + patience_with_younger;
  return Clock::now() >= *work.due;
}

void MemoryBudget::make_room() {
  std::int64_t excess = -size_;
  for (const Process& process : processes_) {
    if (process.work == nullptr || !process.work->is_evicted) excess += process.bytes;
  }
  while (excess > 0) {
    if (Process* idle = largest_idle()) {
      idle->child->kill();
      idle->is_killed = true;
      excess -= std::exchange(idle->bytes, 0);
      continue;
    }
    Work* work = next_to_evict(false);
    // Pinned work fails when it is evicted, which is worse than a little excess.
    if (work == nullptr && excess > size_ / 8) work = next_to_evict(true);  // LIMIT
    if (work == nullptr) return;
    work->is_evicted = true;
    excess -= work->process->bytes;
  }
}

MemoryBudget::Process* MemoryBudget::largest_idle() {
  // A new worker may have been started for work that is about to take it.
  const bool is_one_wanted = std::ranges::any_of(
      work_, [](const Work& work) { return work.phase == Phase::running && work.process == nullptr; });
  Process* largest = nullptr;
  for (Process& process : processes_) {
    if (process.work != nullptr || process.is_killed || (process.is_new && is_one_wanted)) continue;
    if (largest == nullptr || process.bytes > largest->bytes) largest = &process;
  }
  return largest;
}

// The youngest, but a large one before any small one, which would free little.
MemoryBudget::Work* MemoryBudget::next_to_evict(bool is_pinned) {
  const auto oldest =
      std::ranges::find_if(work_, [](const Work& work) { return work.phase == Phase::running && !work.is_evicted; });
  if (oldest == work_.end()) return nullptr;
  Work* small = nullptr;
  for (Work& work : std::ranges::subrange(std::next(oldest), work_.end()) | std::views::reverse) {
    if (work.process == nullptr || work.is_evicted || work.is_pinned != is_pinned) continue;
    if (work.process->bytes > small_bytes()) return &work;
    if (small == nullptr) small = &work;
  }
  return small;
}

MemoryBudget::Account::Account(MemoryBudget& budget, const ChildProcess& child, std::int64_t bytes) : budget_(budget) {
  const Lock lock(budget_.mutex_);
  process_ = budget_.processes_.insert(budget_.processes_.end(), {.child = &child, .bytes = bytes});
}

MemoryBudget::Account::~Account() {
  const Lock lock(budget_.mutex_);
  if (process_->work != nullptr) process_->work->process = nullptr;
  budget_.processes_.erase(process_);
}

bool MemoryBudget::Account::note(std::int64_t bytes) {
  const Lock lock(budget_.mutex_);
  Work* work = process_->work;
  if (work == nullptr) return true;
  process_->bytes = bytes;
  work->peak_bytes = std::max(work->peak_bytes, bytes);
  budget_.make_room();
  return !work->is_evicted;
}

MemoryBudget::Turn::Turn(MemoryBudget& budget, Needs needs) : budget_(budget), needs_(std::move(needs)) {
  const Lock lock(budget_.mutex_);
  const auto known = budget_.growth_.find(needs_.name);
  const auto guess = least_bytes + (known == budget_.growth_.end() ? 0 : known->second);
  work_ = budget_.work_.insert(budget_.work_.end(), {needs_.is_declared ? needs_.limit_bytes : guess});
}

MemoryBudget::Turn::~Turn() {
  leave();
  const Lock lock(budget_.mutex_);
  auto& remembered = budget_.growth_;
  auto growth = work_->peak_bytes - work_->first_bytes;
  budget_.work_.erase(work_);
  // It fades, since a run that reuses what its worker has kept shows no growth.
  if (const auto last = remembered.extract(needs_.name)) growth = std::max(growth, last.mapped() / 2);
  if (needs_.name.empty() || growth < least_bytes) return;
  if (remembered.size() >= most_remembered) remembered.clear();
  remembered.emplace(needs_.name, growth);
}

void MemoryBudget::Turn::wait(const std::stop_token& stop, const std::function<bool()>& is_abandoned) {
  Lock lock(budget_.mutex_);
  Work& work = *work_;
  if (std::exchange(work.is_evicted, false)) {
    work.expected_bytes = ++evictions_ == 1 ? std::max(work.expected_bytes, 2 * work.peak_bytes) : needs_.limit_bytes;
  }
  work.expected_bytes = std::min({work.expected_bytes, needs_.limit_bytes, budget_.size_});
  work.phase = Phase::waiting;
  work.due.reset();
  while (!budget_.may_start(work)) {
    budget_.changed_.wait_for(lock, poll_interval);
    lock.unlock();
    if (stop.stop_requested() || (is_abandoned && is_abandoned())) {
      leave();
      fail(Code::canceled, "Stopped");
    }
    lock.lock();
  }
  work.phase = Phase::running;
  budget_.changed_.notify_all();
}

void MemoryBudget::Turn::start_now() {
  const Lock lock(budget_.mutex_);
  work_->phase = Phase::running;
  work_->is_pinned = true;
}

bool MemoryBudget::Turn::attach(Account& account) {
  const Lock lock(budget_.mutex_);
  Process& process = *account.process_;
  if (process.is_killed) return false;
  process.is_new = false;
  process.work = &*work_;
  work_->process = &process;
  work_->first_bytes = work_->peak_bytes = process.bytes;
  return true;
}

bool MemoryBudget::Turn::pin() {
  const Lock lock(budget_.mutex_);
  work_->is_pinned = !work_->is_evicted;
  return work_->is_pinned;
}

bool MemoryBudget::Turn::is_evicted() const {
  const Lock lock(budget_.mutex_);
  return work_->is_evicted;
}

void MemoryBudget::Turn::leave() {
  const Lock lock(budget_.mutex_);
  if (Process* process = std::exchange(work_->process, nullptr)) process->work = nullptr;
  if (std::exchange(work_->phase, Phase::outside) != Phase::outside) budget_.changed_.notify_all();
}

}  // namespace tablecast
