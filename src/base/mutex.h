// Locks that the compiler checks. Data names the mutex that guards it, a function names the mutex that its caller must
// hold, and a use without that mutex does not compile. The standard library's own types carry no such annotations.
//
// Wait with std::condition_variable_any. A lambda is checked as a function of its own, so one that reads guarded data
// says so: `[&]() REQUIRES(mutex_) { return is_ready_; }`.
#pragma once

#include <mutex>

#define GUARDED_BY(mutex) __attribute__((guarded_by(mutex)))
#define POINTEE_GUARDED_BY(mutex) __attribute__((pt_guarded_by(mutex)))
#define ACQUIRED_BEFORE(...) __attribute__((acquired_before(__VA_ARGS__)))
#define REQUIRES(...) __attribute__((requires_capability(__VA_ARGS__)))
#define EXCLUDES(...) __attribute__((locks_excluded(__VA_ARGS__)))
#define ACQUIRES(...) __attribute__((acquire_capability(__VA_ARGS__)))
#define RELEASES(...) __attribute__((release_capability(__VA_ARGS__)))

namespace tablecast {

class __attribute__((capability("mutex"))) Mutex {
 public:
  void lock() ACQUIRES() { mutex_.lock(); }
  void unlock() RELEASES() { mutex_.unlock(); }
  bool try_lock() __attribute__((try_acquire_capability(true))) { return mutex_.try_lock(); }
  // For a callback that its caller runs under the lock, which the compiler cannot see through a std::function.
  void assume_held() const __attribute__((assert_capability(this))) {}

 private:
  std::mutex mutex_;
};

// Holds a mutex until the end of its scope, but for any stretch between unlock() and lock().
class __attribute__((scoped_lockable)) Lock {
 public:
  explicit Lock(Mutex& mutex) ACQUIRES(mutex) : lock_(mutex) {}
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() RELEASES() = default;

  void lock() ACQUIRES() { lock_.lock(); }
  void unlock() RELEASES() { lock_.unlock(); }

 private:
  std::unique_lock<Mutex> lock_;
};

}  // namespace tablecast
