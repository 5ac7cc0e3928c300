// tablecast-sql SETTINGS FOLDER CACHE: the process in which the server runs users' SQL, one query at a time.
// It answers the requests of sql/protocol.h on descriptor 3, until the server closes that or kills it.
#include <cstdio>

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>
#include <duckdb/common/allocator.hpp>
#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>

#include "base/limits.h"
#include "base/text.h"
#include "sql/incremental/refresh.h"
#include "sql/worker/database.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/cell_text.h"
#include "store/parquet/file_writer.h"
#include "store/parquet/remote_file.h"

namespace tablecast::sql {
namespace {

// The channel to the server, which DuckDB's threads use too.
class Server {
 public:
  explicit Server(Descriptor socket) : socket_(socket.get()), channel_(std::move(socket)) {}

  template <typename... Parts>
  void send(const Parts&... message) {
    const Lock lock(mutex_);
    channel_.send(message...);
  }

  std::string ask(Message question, const FileRange& range) {
    const Lock lock(mutex_);
    channel_.send(question, encode(range));
    auto [kind, body] = channel_.receive().value();
    if (kind == Message::error) throw decode_error(body);
    return std::move(body);
  }

  std::optional<std::pair<Message, std::string>> next_request() {
    // Memory that is kept makes the next query quicker, but an idle worker should hold none.
    constexpr int idle_milliseconds = 1'000;
    if (pollfd wait{socket_, POLLIN, 0}; ::poll(&wait, 1, idle_milliseconds) == 0) {
      duckdb::Allocator::FlushAll();
      arrow::default_memory_pool()->ReleaseUnused();
      ::malloc_trim(0);
    }
    const Lock lock(mutex_);
    return channel_.receive();
  }

 private:
  const int socket_;
  Mutex mutex_;
  Channel channel_ GUARDED_BY(mutex_);
};

// A file in the bucket. A worker has no keys, so the server reads it.
class SharedFile final : public store::RemoteFile {
 public:
  SharedFile(Server& server, std::string uri, const Path& cache)
      : server_(server), uri_(std::move(uri)), cache_(cache) {}

  void read(std::int64_t offset, std::span<char> buffer) const override {
    while (!buffer.empty()) {
      const auto bytes = server_.ask(Message::read, {uri_, offset, std::ssize(buffer)});
      std::ranges::copy(bytes, buffer.begin());
      buffer = buffer.subspan(bytes.size());
      offset += std::ssize(bytes);
    }
  }
  std::optional<store::LocalFile> better_copy(bool is_read_whole) const override {
    const auto path = server_.ask(Message::copy, {.uri = uri_, .bytes = is_read_whole ? 1 : 0});
    return path.empty() ? std::nullopt : std::optional(store::LocalFile{path});
  }
  std::shared_ptr<const RemoteFile> patient(const std::stop_token& /*stop*/) const override {
    return std::make_shared<SharedFile>(*this);
  }
  std::optional<Path> cache_path() const override { return cache_ / Path(uri_).filename(); }

 private:
  Server& server_;
  std::string uri_;
  const Path& cache_;
};

// DuckDB gives a plan as one text. A row for each line reads well in every format.
store::Batch as_lines(const store::Batch& explanation) {
  arrow::LargeStringBuilder lines;
  const auto& text = static_cast<const arrow::LargeStringArray&>(*explanation->column(1));
  for (const auto line : split(text.GetView(0), "\n")) {
    if (!trim(line).empty()) store::check(lines.Append(line));
  }
  const auto rows = lines.length();
  return arrow::RecordBatch::Make(arrow::schema({arrow::field("plan", arrow::large_utf8())}), rows,
                                  {store::unwrap(lines.Finish())});
}

class Worker {
 public:
  Worker(const SqlSettings& settings, const Path& folder, Path cache)
      : database_(settings, folder), cache_(std::move(cache)) {}

  void serve() {
    while (const auto request = server_.next_request()) {
      try {
        server_.send(Message::done, answer(request->first, request->second));
      } catch (const std::exception&) {
        server_.send(current_error());
      }
    }
  }

 private:
  std::string answer(Message request, const std::string& body) {
    if (request == Message::parse) {
      auto query = decode<SqlQuery>(body);
      database_.parse(query);
      return encode(query);
    }
    if (request == Message::refresh) {
      auto asked = decode<Refresh>(body);
      for (Scan* scan : scans_in(asked)) reach(*scan);
      try {
        Evaluation evaluation(database_, asked.query, asked.inputs);
        return encode(refresh(evaluation, asked));
      } catch (const std::exception&) {
        throw Evaluation::explain_error(database_, {});
      }
    }
    auto select = decode<Select>(body);
    for (auto& input : select.inputs) {
      for (auto& part : input.parts) reach(part);
    }
    try {
      Evaluation(database_, select.query, std::move(select.inputs)).run([&](ResultReader& result) {
        give(result, select);
      });
      return "";
    } catch (const std::exception&) {
      throw Evaluation::explain_error(database_, select.query);
    }
  }

  void reach(Scan& scan) {
    for (DataFile* file : files_in(scan)) {
      if (!file->uri.starts_with("file:")) file->remote = std::make_shared<SharedFile>(server_, file->uri, cache_);
    }
  }

  void give(ResultReader& result, const Select& select) {
    auto to_skip = select.offset;
    auto wanted = select.length;
    const auto next = [&]() -> store::Batch {
      while (auto batch = result.next()) {
        if (select.query.is_explain) batch = as_lines(batch);
        if (const auto skipped = std::exchange(to_skip, std::max<std::int64_t>(to_skip - batch->num_rows(), 0));
            skipped < batch->num_rows()) {
          return batch->Slice(skipped, wanted);
        }
      }
      return nullptr;
    };
    const Schema schema = select.query.is_explain ? Schema{{"plan", {TypeKind::string}}} : result.schema();
    std::optional<store::FileWriter> file;
    if (!select.file.empty()) file.emplace(from_file_uri(select.file), schema);
    // The columns wait for the first rows, so that most errors come before any answer.
    auto batch = next();
    server_.send(Message::columns, encode(schema));
    for (; batch; batch = wanted > 0 ? next() : nullptr) {
      file ? file->write(*batch) : send_lines(*batch);
      wanted -= batch->num_rows();
    }
    if (file) file->finish();
  }

  void send_lines(const arrow::RecordBatch& batch) {
    constexpr std::size_t piece_bytes = limits::mebibyte;
    std::string lines;

    for (std::int64_t row = 0; row < batch.num_rows(); ++row) {
      store::append_json_line(lines, batch, row);
      if (lines.size() < piece_bytes / 2 && row + 1 < batch.num_rows()) continue;
      for (std::size_t sent = 0; sent < lines.size(); sent += piece_bytes) {
        server_.send(Message::rows, std::string_view(lines).substr(sent, piece_bytes));
      }
      lines.clear();
    }
  }

  Server server_{Descriptor(3)};
  Database database_;
  const Path cache_;
};

}  // namespace
}  // namespace tablecast::sql

int main(int count, char** arguments) {
  using namespace tablecast;
  if (count != 4) {
    std::fputs("This program runs SQL for tablecastd, which starts it.\n", stderr);
    return 2;
  }
  try {
    // If the machine runs out of memory, the kernel should take this process and spare the server.
    if (const Path score = "/proc/self/oom_score_adj"; ::access(score.c_str(), W_OK) == 0) write_file(score, "1000");
    const rlimit no_core_file{};
    ::setrlimit(RLIMIT_CORE, &no_core_file);
    sql::Worker(sql::decode<sql::SqlSettings>(arguments[1]), arguments[2], arguments[3]).serve();
    return 0;
  } catch (const std::exception& exception) {
    std::fprintf(stderr, "The SQL worker cannot start: %s\n", exception.what());
    return 1;
  }
}
