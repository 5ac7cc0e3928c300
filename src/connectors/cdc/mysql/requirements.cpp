#include "connectors/cdc/mysql/requirements.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "db/mysql/reader.h"

namespace tablecast::connect::mysql {

using namespace db;

namespace {

std::string quoted(const TableName& table) { return enclosed(table.schema, '`') + '.' + enclosed(table.name, '`'); }

// InnoDB cascades below the log. From 9.6, MySQL does it above, unless told not to.
bool logs_cascades(const Server& server) { return server.setting("innodb_native_foreign_keys") == "OFF"; }

class SchemaOnly final : public RowSink {
 public:
  explicit SchemaOnly(Schema& schema) : schema_(schema) {}
  std::optional<ColumnType> override_for(std::string_view /*column*/) const override { return std::nullopt; }
  void start(const Schema& schema) override { schema_ = schema; }
  void add(const std::function<Value(std::size_t, Arena&)>& /*cell*/) override {}

 private:
  Schema& schema_;
};

class Inspection {
 public:
  explicit Inspection(Server& server) : server_(server), client_(server.client()) {
    const auto user = server.ask("SELECT CURRENT_USER()");
    account_ = db::mysql::literal(user.substr(0, user.rfind('@'))) + '@' +
               db::mysql::literal(user.substr(user.rfind('@') + 1));
  }

  void check_settings() {
    const bool is_mariadb = server_.is_mariadb();
    if (server_.setting("binlog_row_metadata").empty()) {
      fail(Code::invalid, "Change capture needs MySQL 8.0 or MariaDB 10.5, not {}", server_.setting("version"));
    }
    if (server_.setting("log_bin") != "ON") {
      lack("log_bin is OFF. Put log_bin in the server's option file, remove skip_log_bin, and restart it");
    }
    if (!is_mariadb && server_.setting("gtid_mode") != "ON") require_gtids();
    require("binlog_format", "ROW");
    require("binlog_row_image", "FULL");
    require("binlog_row_metadata", "FULL");
    if (!is_mariadb) require("binlog_row_value_options", "");
    if (!is_mariadb) require("binlog_order_commits", "ON");
    const bool may_be_replica = !is_mariadb || !server_.setting("gtid_slave_pos").empty();
    const auto* relaying = server_.setting("log_replica_updates").empty() ? "log_slave_updates" : "log_replica_updates";
    if (may_be_replica && server_.setting("log_bin") == "ON" && server_.setting(relaying) == "OFF") {
      lack("{0} is OFF. Put {0} = ON in the server's option file, and restart it", relaying);
    }
  }

  void check_grants(bool needs_any_select) {
    bool may_follow = false, may_select = false;
    for (const auto& row : client_.select("SHOW GRANTS")) {
      const auto privileges = row.at(0).substr(0, row[0].find(" ON "));
      const bool is_global = row[0].substr(privileges.size()).starts_with(" ON *.*");
      const bool is_all = privileges.contains("ALL PRIVILEGES");
      may_select |= is_all || privileges.contains("SELECT");
      for (const auto privilege : split(privileges, ",")) {
        may_follow |= is_global && (is_all || privilege.ends_with("REPLICATION SLAVE") ||
                                    privilege.ends_with("REPLICATION REPLICA"));
      }
    }
    if (!may_follow) lack("The account may not read the log. Run: GRANT REPLICATION SLAVE ON *.* TO {}", account_);
    read_filters();
    const auto& database = client_.address().database;
    if (needs_any_select && !may_select) {
      lack("The account may read no table. Run: GRANT SELECT ON {}.* TO {}",
           database.empty() ? "*" : enclosed(database, '`'), account_);
    }
    if (needs_any_select && !database.empty()) check_logged(database);
  }

  void check_table(WatchedTable& table, bool needs_keys) {
    const auto name = quoted(table.name);
    check_logged(table.name.schema);
    try {
      client_.select(formatted("SELECT * FROM {} LIMIT 0", name));
    } catch (const SqlError& error) {
      if (error.is_passing()) throw;
      if (error.cause() != SqlError::Cause::denied) return lack("{}", error.what());
      return lack("The account may not read {0}. Run: GRANT SELECT ON {0} TO {1}", name, account_);
    }
    const auto is_table = formatted("table_schema = {} AND table_name = {}", db::mysql::literal(table.name.schema),
                                    db::mysql::literal(table.name.name));
    const auto kind = client_.select("SELECT table_type, engine FROM information_schema.tables WHERE " + is_table);
    if (kind.at(0)[0] != "BASE TABLE") return lack("{} is not a plain table, but {}", name, kind[0][0]);
    if (kind[0][1] != "InnoDB") {
      lack("{0} is in {1}, which has no snapshots. Run: ALTER TABLE {0} ENGINE=InnoDB", name, kind[0][1]);
    }
    if (!read_columns(table, is_table, needs_keys)) return;
    if (needs_keys && table.current.keys.empty()) {
      lack("{0} has no primary key, which a mirror needs. Run: ALTER TABLE {0} ADD PRIMARY KEY (...)", name);
    }
    check_cascades(name);
  }

  void conclude() const {
    if (problems_.size() == 1) fail(Code::invalid, "{}", problems_[0]);
    if (!problems_.empty()) fail(Code::invalid, "Change capture cannot start:\n- {}", join(problems_, "\n- "));
  }

 private:
  template <typename... Args>
  void lack(std::format_string<const Args&...> pattern, const Args&... args) {
    auto problem = formatted(pattern, args...);
    if (!std::ranges::contains(problems_, problem)) problems_.push_back(std::move(problem));
  }

  void require(const std::string& name, std::string_view wanted) {
    if (server_.setting(name) == wanted) return;
    const bool is_mariadb = server_.is_mariadb();
    lack("{0} is {1}. Run: SET {2} {0} = '{3}'{4}", name, server_.setting(name), is_mariadb ? "GLOBAL" : "PERSIST",
         wanted, is_mariadb ? ", and put it in the server's option file" : "");
  }

  // The mode moves one step at a time.
  void require_gtids() {
    const auto mode = server_.setting("gtid_mode");
    std::string steps = "SET PERSIST enforce_gtid_consistency = ON";
    if (mode == "OFF") steps += "; SET PERSIST gtid_mode = OFF_PERMISSIVE";
    if (mode != "ON_PERMISSIVE") steps += "; SET PERSIST gtid_mode = ON_PERMISSIVE";
    lack("gtid_mode is {}. Run: {}; SET PERSIST gtid_mode = ON", mode, steps);
  }

  void read_filters() {
    const bool is_renamed = !server_.is_mariadb() && mysql_get_server_version(client_.handle()) >= 80200;
    try {
      const auto status = client_.select(is_renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS");
      if (status.empty()) return;
      only_logged_ = status[0].at(2);
      never_logged_ = status[0].at(3);
    } catch (const Error& error) {
      if (error.code() != Code::invalid) throw;
      lack("The account may not see the log's state. Run: GRANT REPLICATION CLIENT ON *.* TO {}", account_);
    }
  }

  void check_logged(const std::string& database) {
    const auto lists = [&](const std::string& list) { return std::ranges::contains(split(list, ","), database); };
    if (only_logged_.empty() ? !lists(never_logged_) : lists(only_logged_)) return;
    lack("{} keeps {} out of the log. Change it in the server's option file, and restart it",
         only_logged_.empty() ? "binlog_ignore_db" : "binlog_do_db", enclosed(database, '`'));
  }

  // False if the choices do not fit them.
  bool read_columns(WatchedTable& table, const std::string& condition, bool needs_keys) {
    auto& [schema, keys] = table.current;
    std::vector<std::string> names;
    for (const auto& row : client_.select(
             formatted("SELECT column_name, column_key, data_type FROM information_schema.columns WHERE {} ORDER BY "
                       "ordinal_position",
                       condition))) {
      names.push_back(row[0]);
      if (!table.choices.excludes(row[0])) schema.push_back({row[0]});
      if (row[1] == "PRI") keys.push_back(row[0]);
      if (row[2] == "uuid") table.disguises[row[0]] = Disguise::uuid;
      if (row[2] == "inet4") table.disguises[row[0]] = Disguise::inet4;
      if (row[2] == "inet6") table.disguises[row[0]] = Disguise::inet6;
    }
    const auto problems = table.choices.problems(names, needs_keys ? keys : std::vector<std::string>());
    problems_.append_range(problems);
    if (!problems.empty()) return false;
    if (std::ranges::any_of(keys, [&](const std::string& key) { return table.choices.excludes(key); })) keys.clear();
    SchemaOnly sink(schema);
    read_query(client_, {{select_all(table) + " LIMIT 0"}}, sink);
    for (auto& [name, type] : schema) type = table.choices.override_for(name).value_or(type);
    return true;
  }

  // MariaDB's information_schema hides the rules from an account that may only read.
  void check_cascades(const std::string& name) {
    if (logs_cascades(server_)) return;
    const auto definition = client_.select("SHOW CREATE TABLE " + name).at(0).at(1);
    for (auto line : split(definition, "\n")) {
      constexpr std::string_view opening = "  CONSTRAINT ";
      if (!line.starts_with(opening) || !line.contains(" FOREIGN KEY ")) continue;
      const auto rules = line.substr(line.rfind(')'));
      if (!rules.contains("CASCADE") && !rules.contains("SET NULL")) continue;
      line.remove_prefix(opening.size());
      lack(
          "The foreign key '{}' changes rows of {} in a cascade, which this server does not log. Make it RESTRICT, or "
          "use MySQL 9.6 or later with innodb_native_foreign_keys off",
          take_enclosed(line), name);
    }
  }

  Server& server_;
  db::mysql::Client& client_;
  std::string account_;
  std::string only_logged_, never_logged_;
  std::vector<std::string> problems_;
};

}  // namespace

Watch inspect(Server& server, const MysqlFeedOptions& options) {
  Watch watch{.is_mariadb = server.is_mariadb(),
              .ignores_case = server.setting("lower_case_table_names") != "0",
              .logs_cascades = logs_cascades(server)};
  Inspection inspection(server);
  inspection.check_settings();
  inspection.check_grants(options.tables.empty());
  for (std::size_t slot = 0; slot < options.tables.size(); ++slot) {
    auto name = options.tables[slot];
    if (name.schema.empty()) name.schema = server.client().address().database;
    if (name.schema.empty()) fail(Code::invalid, "'uri' names no database, so there is none for '{}'", name.name);
    if (watch.ignores_case) name = {to_lower(name.schema), to_lower(name.name)};
    if (std::ranges::contains(watch.tables, name, &WatchedTable::name)) {
      fail(Code::invalid, "'tables' names '{}' twice", name.shown());
    }
    auto& table = watch.tables.emplace_back(name);
    if (slot < options.choices.size()) table.choices = options.choices[slot];
    // So that no DDL comes between its queries.
    const bool is_in_transaction = (server.client().handle()->server_status & SERVER_STATUS_IN_TRANS) != 0;
    if (!is_in_transaction) server.client().execute("START TRANSACTION READ ONLY");
    inspection.check_table(table, options.shape == FeedShape::mirror);
    if (!is_in_transaction) server.client().execute("ROLLBACK");
  }
  inspection.conclude();
  return watch;
}

void check_reach(Server& server, const Statement& write, const std::string& transaction) {
  const auto refuse = [&](std::string_view way) {
    fail(Code::diverged,
         "Transaction {} wrote through {} while binlog_format was not ROW, so the log does not say which tables it "
         "changed. Let that session log rows",
         transaction, way);
  };
  if (write.calls_function) refuse("a function");
  std::set<std::pair<std::string, std::string>> names;
  for (const auto& table : write.tables) names.emplace(to_lower(table.schema), to_lower(table.name));
  for (const auto& row : server.client().select(R"(
      SELECT 'the view', table_schema, table_name FROM information_schema.tables
        WHERE table_type = 'VIEW' AND table_schema <> 'sys'
      UNION ALL SELECT 'a trigger on', event_object_schema, event_object_table FROM information_schema.triggers
      UNION ALL SELECT 'the function', routine_schema, routine_name FROM information_schema.routines
        WHERE routine_type = 'FUNCTION' AND routine_schema <> 'sys'
      UNION ALL SELECT 'a cascade from', unique_constraint_schema, referenced_table_name
        FROM information_schema.referential_constraints
        WHERE delete_rule IN ('CASCADE', 'SET NULL') OR update_rule IN ('CASCADE', 'SET NULL'))")) {
    if (names.contains({to_lower(row[1]), to_lower(row[2])})) refuse(formatted("{} '{}.{}'", row[0], row[1], row[2]));
  }
}

std::string select_all(const WatchedTable& table) {
  std::vector<std::string> names;
  for (const auto& column : table.current.schema) names.push_back(enclosed(column.name, '`'));
  return formatted("SELECT {} FROM {}", join(names, ", "), quoted(table.name));
}

}  // namespace tablecast::connect::mysql
