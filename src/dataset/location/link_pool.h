// What all the threads that use one location share: its settings, a pool of connections for reading, the lock that lets
// one of them write at a time, and the means to wake a feed after a commit.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <vector>

#include "base/files.h"
#include "base/mutex.h"
#include "dataset/location/fair_lock.h"
#include "dataset/location/kinds.h"
#include "dataset/location/link.h"
#include "dataset/location/location.h"

namespace tablecast::dataset {

// Wakes the feeds after each of this server's own commits. Thread-safe.
class CommitNotifier {
 public:
  void notify();
  // `counter` is an eventfd. Each commit raises it until it is removed.
  void add(int counter);
  void remove(int counter);

 private:
  Mutex mutex_;
  std::vector<int> counters_ GUARDED_BY(mutex_);
};

// Thread-safe.
class LinkPool {
 public:
  LinkPool(const LocationKind& given_kind, LocationSettings given_settings, ObjectSchemas given_schemas,
           const Home& given_home, std::stop_token given_stop);

  // A new connection, which either `stop` interrupts.
  std::unique_ptr<Link> connect(Workload workload, const std::stop_token& own_stop = {});
  // Lends a connection from a pool. `work` is run again if that turns out to have been lost while it was idle.
  void read(const std::function<void(Link&)>& work);

  // Masks the connection's secrets in what the database says.
  Error redacted(const Error& error) const;
  void redacting(const std::function<void()>& work) const;

  const LocationSettings settings;
  const LocationKind& kind;
  const ObjectSchemas schemas;
  const std::string owner;  // As the location records it.
  const Home home;
  const ScratchFolder scratch;
  const std::stop_token stop;

  FairLock write_lock;  // Held for each write transaction.
  CommitNotifier commits;

 private:
  std::unique_ptr<Link> borrow();
  void give_back(std::unique_ptr<Link> link);

  Mutex mutex_;
  std::condition_variable_any returned_;
  std::size_t lent_ GUARDED_BY(mutex_) = 0;
  std::vector<std::unique_ptr<Link>> idle_ GUARDED_BY(mutex_);
};

}  // namespace tablecast::dataset
