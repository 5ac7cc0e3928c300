#include "catalog/readers.h"

#include "base/error.h"

namespace tablecast::catalog {
namespace {

constexpr int long_log_pages = 4'096;  // 16 MiB.
constexpr std::size_t most_idle = 4;

}  // namespace

Readers::Lease Readers::read() {
  Lease lease(admit().release(), [this](Reader* reader) { take_back(std::unique_ptr<Reader>(reader)); });
  lease->database.execute("BEGIN");
  return lease;
}

std::unique_ptr<Reader> Readers::admit() {
  Lock lock(mutex_);
  while (writer_.log_pages() >= long_log_pages && leases_ > 0) returned_.wait(lock);
  if (leases_ == 0 && writer_.log_pages() >= long_log_pages) writer_.checkpoint();
  if (idle_.empty()) idle_.push_back(std::make_unique<Reader>(file_));
  auto reader = std::move(idle_.back());
  idle_.pop_back();
  ++leases_;
  return reader;
}

void Readers::take_back(std::unique_ptr<Reader> reader) {
  try {
    reader->database.execute("ROLLBACK");
  } catch (const Error&) {
    reader.reset();
  }
  const Lock lock(mutex_);
  if (reader && idle_.size() < most_idle) idle_.push_back(std::move(reader));
  --leases_;
  returned_.notify_all();
}

}  // namespace tablecast::catalog
