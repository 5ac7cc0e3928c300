#include "sql/duckdb_pool.h"

#include "base/limits.h"

namespace tablecast::sql::duckdb {
namespace {

using Text = std::unique_ptr<char, void (*)(void*)>;

Owned<Result> run(Connection connection, const std::string& sql) {
  Owned result(api().destroy_result);
  if (api().query(connection, sql.c_str(), result.address()) != State::success) {
    throw Refusal(api().result_error(result.address()));
  }
  return result;
}

Owned<Database> open_database(const SqlSettings& settings, const Path& spill_folder) {
  Owned config(api().destroy_config);
  api().create_config(config.address());
  const auto set = [&](const char* name, const std::string& value) {
    if (api().set_config(config.get(), name, value.c_str()) != State::success) {
      fail(Code::internal, "DuckDB refused the setting {}", name);
    }
  };
  set("threads", "1");
  set("memory_limit", formatted("{}B", settings.memory_bytes));
  set("temp_directory", spill_folder.string());
  set("max_expression_depth", std::to_string(limits::sql_depth));
  for (const char* name : {"autoinstall_known_extensions", "autoload_known_extensions", "allow_community_extensions",
                           "allow_persistent_secrets"}) {
    set(name, "false");
  }
  Owned database(api().close);
  char* message = nullptr;
  if (api().open_ext(nullptr, database.address(), config.get(), &message) != State::success) {
    fail(Code::unavailable, "DuckDB cannot start: {}", Refusal(Text(message, api().free).get()).what());
  }
  return database;
}

}  // namespace

struct Pool::Instance {
  Instance(const SqlSettings& settings, const Path& scratch)
      : spill(scratch), database(open_database(settings, spill.path())) {
    const auto setup = connect();
    feed.install(setup.get());
    // The zone and calendar would otherwise come from the server's environment.
    run(setup.get(), "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'");
    // As an option at opening, DuckDB would take this and not keep to it.
    run(setup.get(), formatted("SET max_temp_directory_size = '{}B'", settings.spill_bytes));
    // Only when set this late does it spare the spill folder.
    run(setup.get(), "SET enable_external_access = false; SET lock_configuration = true");
  }

  Owned<Connection> connect() const {
    Owned connection(api().disconnect);
    if (api().connect(database.get(), connection.address()) != State::success) {
      fail(Code::unavailable, "DuckDB refused a connection");
    }
    return connection;
  }

  ScratchFolder spill;
  Feed feed;
  Owned<Database> database;
};

Pool::Pool(const SqlSettings& settings, Path scratch) : settings_(settings), scratch_(std::move(scratch)) {}

Pool::~Pool() = default;

std::size_t Pool::leases() const {
  const Lock lock(mutex_);
  return lent_;
}

std::unique_ptr<Pool::Instance> Pool::take() {
  Lock lock(mutex_);
  std::unique_ptr<Instance> instance;
  if (idle_.empty()) {
    lock.unlock();
    instance = std::make_unique<Instance>(settings_, scratch_);
    lock.lock();
  } else {
    instance = std::move(idle_.back());
    idle_.pop_back();
  }
  ++lent_;
  return instance;
}

void Pool::give_back(std::unique_ptr<Instance> instance) {
  const Lock lock(mutex_);
  --lent_;
  if (instance && idle_.size() < limits::warm_sql_databases) idle_.push_back(std::move(instance));
}

Lease::Lease(Pool& pool) : pool_(pool), connection_(api().disconnect), instance_(pool.take()) {
  try {
    connection_ = instance_->connect();
    execute("BEGIN");
  } catch (const std::exception&) {
    pool_.give_back(nullptr);
    throw;
  }
}

Lease::~Lease() {
  // After a fault of its own, a database refuses every statement.
  Owned rollback(api().destroy_result);
  const bool is_sound = api().query(connection(), "ROLLBACK", rollback.address()) == State::success;
  api().disconnect(connection_.address());
  if (is_sound) feed().offer(nullptr, {});
  pool_.give_back(is_sound ? std::move(instance_) : nullptr);
}

Feed& Lease::feed() { return instance_->feed; }

void Lease::execute(const std::string& sql) const { run(connection(), sql); }

std::string Lease::text_of(const std::string& select) const {
  auto result = run(connection(), select);
  const Text text(api().value_varchar(result.address(), 0, 0), api().free);
  return text ? text.get() : "";
}

}  // namespace tablecast::sql::duckdb
