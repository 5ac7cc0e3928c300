#include "dataset/location/link_pool.h"

#include <sys/eventfd.h>

namespace tablecast::dataset {
namespace {

constexpr std::size_t reading_connections = 16;  // LIMIT

}  // namespace

void CommitNotifier::notify() {
  const Lock lock(mutex_);
  for (const int counter : counters_) eventfd_write(counter, 1);
}

void CommitNotifier::add(int counter) {
  const Lock lock(mutex_);
  counters_.push_back(counter);
}

void CommitNotifier::remove(int counter) {
  const Lock lock(mutex_);
  std::erase(counters_, counter);
}

LinkPool::LinkPool(const LocationKind& given_kind, LocationSettings given_settings, ObjectSchemas given_schemas,
                   const Home& given_home, std::stop_token given_stop)
    : settings(std::move(given_settings)),
      kind(given_kind),
      schemas(std::move(given_schemas)),
      owner(kind.owner(settings)),
      home(given_home),
      scratch(home.scratch()),
      stop(std::move(given_stop)) {}

std::unique_ptr<Link> LinkPool::connect(Workload workload, const std::stop_token& own_stop) {
  try {
    return kind.connect(*this, workload, own_stop);
  } catch (const Error& error) {
    throw redacted(error);
  }
}

void LinkPool::read(const std::function<void(Link&)>& work) {
  auto link = borrow();
  try {
    if (link) {
      try {
        work(*link);
      } catch (const Error& error) {
        if (!error.is_passing()) throw;
        link.reset();
      }
    }
    if (!link) {
      link = connect(Workload::objects);
      work(*link);
    }
  } catch (...) {
    give_back(nullptr);
    throw redacted(current_error());
  }
  give_back(std::move(link));
}

std::unique_ptr<Link> LinkPool::borrow() {
  Lock lock(mutex_);
  returned_.wait(lock, stop, [&]() REQUIRES(mutex_) { return lent_ < reading_connections; });
  connect::throw_if_stopped(stop);
  ++lent_;
  if (idle_.empty()) return nullptr;
  auto link = std::move(idle_.back());
  idle_.pop_back();
  return link;
}

void LinkPool::give_back(std::unique_ptr<Link> link) {
  const Lock lock(mutex_);
  --lent_;
  if (link) idle_.push_back(std::move(link));
  returned_.notify_one();
}

Error LinkPool::redacted(const Error& error) const { return {error.code(), settings.connection.redact(error.what())}; }

void LinkPool::redacting(const std::function<void()>& work) const {
  try {
    work();
  } catch (const db::SqlError& error) {
    throw redacted(error);
  }
}

}  // namespace tablecast::dataset
