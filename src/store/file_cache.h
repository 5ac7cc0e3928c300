// Local copies of files that are kept elsewhere, as in a bucket, within a budget. The least recently used goes first,
// and one in use never does, so the budget is exceeded by at most what is in use.
//
// Copies are not synced, as they can be made again. So one that the server finds when it starts is checked before it
// is first used.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>

#include "base/mutex.h"
#include "store/parquet/remote_file.h"

namespace tablecast::store {

// Thread-safe. Create it with make_shared. Each DataFile here has its name in the store as `uri`.
class FileCache : public std::enable_shared_from_this<FileCache> {
 public:
  FileCache(Path folder, std::int64_t budget_bytes);

  Path path_of(const std::string& name) const { return folder_ / name; }
  bool has(const std::string& name) const;

  // If there is no sound copy, `download` writes one at the path that it is given. Others who want it wait meanwhile.
  LocalFile get(const DataFile& file, const std::function<void(const Path&)>& download, const std::stop_token& stop);
  // Moves in a file that was just uploaded, unless it alone is over the budget.
  void put(const DataFile& file, const Path& from);
  // These two leave what is in use.
  void remove(const std::string& name);
  void clear();

  // Counts what is read of a file that is not here. Once that adds up to its size, a copy would have been cheaper.
  void count_ranged_read(const std::string& name, std::int64_t bytes);
  bool is_worth_copying(const DataFile& file) const;

 private:
  struct Entry {
    std::int64_t bytes = 0;
    int users = 0;
    bool is_checked = false;
    bool is_busy = false;                  // One of its users is checking or downloading it.
    std::list<std::string>::iterator age;  // In idle_, while it has no user.
  };
  using Entries = std::map<std::string, Entry>;

  void add_idle(const std::string& name, std::int64_t bytes, bool is_checked) REQUIRES(mutex_);
  void release(const std::string& name);
  void drop(Entries::iterator entry) REQUIRES(mutex_);
  void trim() REQUIRES(mutex_);

  const Path folder_;
  const std::int64_t budget_bytes_;
  mutable Mutex mutex_;
  std::condition_variable_any settled_;
  Entries entries_ GUARDED_BY(mutex_);
  std::list<std::string> idle_ GUARDED_BY(mutex_);  // Least recently used first.
  std::int64_t bytes_ GUARDED_BY(mutex_) = 0;
  std::map<std::string, std::int64_t> ranged_bytes_ GUARDED_BY(mutex_);
};

}  // namespace tablecast::store
