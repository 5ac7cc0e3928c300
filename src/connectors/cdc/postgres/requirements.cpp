#include "connectors/cdc/postgres/requirements.h"

#include <algorithm>

#include "base/text.h"

namespace tablecast::connect::postgres {
namespace {

std::string role_of(FeedClient& client) { return client.value("SELECT quote_ident(current_user)"); }

std::string setting_problem(std::string_view problem, std::string_view name, std::string_view value) {
  return formatted("{}. Run this, and restart PostgreSQL: ALTER SYSTEM SET {} = {};", problem, name, value);
}

std::string shortage(FeedClient& client, std::string_view setting) {
  constexpr int more = 10;
  const auto most = parse_integer(client.value(formatted("SHOW {}", setting))).value();
  return setting_problem(formatted("{} is {}, which leaves none free", setting, most), setting,
                         std::to_string(most + more));
}

// PostgreSQL refuses every UPDATE and DELETE of a table that logs whole old rows, if some publication has only part of
// its columns. So these hold for all publications, or the feed would break the application.
void add_listing_problems(Problems& problems, const Table& table, const Listing& listing, bool is_followed) {
  const auto publication = quoted_name(listing.publication);
  const auto add = [&](std::string_view fault, std::string_view change) {
    auto problem = formatted("The publication '{}' {} '{}'. Run: ALTER PUBLICATION {} {};", listing.publication, fault,
                             table.shown, publication, change);
    if (!std::ranges::contains(problems, problem)) problems.push_back(std::move(problem));
  };
  const auto list_again = formatted("DROP TABLE {0}; ALTER PUBLICATION {1} ADD TABLE {0}", table.name, publication);
  if (!is_followed && !listing.has_old_rows) return;
  if (listing.has_column_list) add("has a column list, which rules out REPLICA IDENTITY FULL, for", list_again);
  if (listing.lacks_generated_columns) {
    add("lacks the generated columns, which REPLICA IDENTITY FULL needs, of",
        "SET (publish_generated_columns = stored)");
  }
  if (!is_followed) return;
  if (listing.has_row_filter) add("filters the rows of", list_again);
  if (!listing.has_all_operations)
    add("leaves out operations on", "SET (publish = 'insert, update, delete, truncate')");
  if (listing.hides_parts) {
    add("would hide truncated partitions and missing old values of", "SET (publish_via_partition_root = false)");
  }
}

void add_publication_problems(Problems& problems, const Table& table, const std::string& publication,
                              const Needs& needs, const std::string& role) {
  bool is_listed = false;
  for (const auto& listing : table.listings) {
    const bool is_followed = listing.publication == publication;
    is_listed |= is_followed && listing.has_all_parts;
    if (!is_followed || !needs.own_publication) add_listing_problems(problems, table, listing, is_followed);
  }
  if (is_listed) return;
  if (!needs.own_publication) {
    problems.push_back(formatted("The publication '{}' lacks the table '{}'. Run: ALTER PUBLICATION {} ADD TABLE {};",
                                 publication, table.shown, quoted_name(publication), table.name));
  } else if (!table.is_owned) {
    problems.push_back(
        formatted("Only the owner of '{}' can publish it. Make the publication '{}' as that role, or run: ALTER TABLE "
                  "{} OWNER TO {};",
                  table.shown, publication, table.name, role));
  }
}

void add_shape_problems(Problems& problems, const Table& table, bool is_mirror) {
  for (const auto& part : table.parts) {
    if (!part.is_logged) {
      problems.push_back(
          formatted("{} is a view, or a foreign or unlogged table, and so is not in the log", part.name));
    } else if (!part.logs_old_rows && !part.is_owned) {
      problems.push_back(
          formatted("{} does not log its old rows. As its owner, run: {};", part.name, full_identity_statement(part)));
    }
  }
  for (const auto& column : table.virtual_columns) {
    problems.push_back(formatted(
        "The column '{}' of '{}' is a virtual generated one. PostgreSQL refuses to update such a table while its whole "
        "rows are published. Define the column as STORED",
        column, table.shown));
  }
  if (table.columns.empty()) problems.push_back(formatted("The table '{}' has no columns", table.shown));
  auto names = names_of(table.columns);
  names.append_range(table.unlogged_columns);
  problems.append_range(table.choices.problems(names, is_mirror ? table.keys : std::vector<std::string>()));
  if (is_mirror && table.keys.empty()) {
    problems.push_back(formatted("A mirror of '{}' needs a primary key. Run: ALTER TABLE {} ADD PRIMARY KEY (...);",
                                 table.shown, table.name));
  }
}

}  // namespace

void check_server_kind(FeedClient& client) {
  if (PQserverVersion(client.handle()) < 15'00'00) fail(Code::invalid, "Change capture needs PostgreSQL 15 or later");
  if (client.is_true("pg_is_in_recovery()")) {
    fail(Code::unavailable, "This PostgreSQL server is a standby. Change capture needs the primary");
  }
}

bool has_free_slot(FeedClient& client) {
  return client.is_true("count(*) < current_setting('max_replication_slots')::int FROM pg_replication_slots");
}

std::string slot_shortage(FeedClient& client) { return shortage(client, "max_replication_slots"); }

Problems server_problems(FeedClient& client, const Needs& needs) {
  Problems problems;
  if (const auto level = client.value("SHOW wal_level"); level != "logical") {
    problems.push_back(setting_problem(formatted("wal_level is {}", level), "wal_level", "logical"));
  }
  if (needs.new_slot && !has_free_slot(client)) problems.push_back(slot_shortage(client));
  if (client.is_true("count(*) >= current_setting('max_wal_senders')::int FROM pg_stat_replication")) {
    problems.push_back(shortage(client, "max_wal_senders"));
  }
  // Amazon RDS grants a role in the place of the attribute.
  if (!client.is_true(R"(EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND (rolreplication OR rolsuper)
      OR rolname = 'rds_replication' AND pg_has_role(oid, 'USAGE')))")) {
    problems.push_back(formatted("The role may not replicate. Run: ALTER ROLE {} REPLICATION;", role_of(client)));
  }
  if (needs.new_publication && !client.is_true("has_database_privilege(current_database(), 'CREATE')")) {
    problems.push_back(
        formatted("The role may not create a publication. Make one for it, or run: GRANT CREATE ON DATABASE {} TO {};",
                  client.value("SELECT quote_ident(current_database())"), role_of(client)));
  }
  return problems;
}

Problems table_problems(FeedClient& client, const FeedOptions& options, const Tables& tables, const Needs& needs) {
  Problems problems;
  const auto role = role_of(client);
  std::vector<Oid> parts;
  for (const auto& table : tables) {
    if (table.id == 0) {
      problems.push_back(formatted("There is no table '{}'", table.shown));
      continue;
    }
    if (std::ranges::any_of(table.parts, [&](const Part& part) { return std::ranges::contains(parts, part.id); })) {
      problems.push_back(formatted("The table '{}' shares its rows with an earlier one of 'tables'", table.shown));
    }
    for (const auto& part : table.parts) parts.push_back(part.id);
    add_shape_problems(problems, table, options.mirror);
    add_publication_problems(problems, table, options.publication, needs, role);
    if (needs.snapshot && !table.is_readable) {
      problems.push_back(
          formatted("The role may not read '{0}'. Run: GRANT USAGE ON SCHEMA {1} TO {3}; GRANT SELECT ON {2} TO {3};",
                    table.shown,
                    client.value(formatted("SELECT relnamespace::regnamespace FROM pg_class WHERE oid = {}", table.id)),
                    table.name, role));
    }
    if (needs.snapshot && table.hides_rows) {
      problems.push_back(
          formatted("Row-level security would hide rows of '{}'. Run: ALTER ROLE {} BYPASSRLS;", table.shown, role));
    }
  }
  return problems;
}

void refuse(const Problems& problems) {
  if (!problems.empty())
    fail(Code::invalid, "PostgreSQL is not ready for change capture:\n- {}", join(problems, "\n- "));
}

std::string full_identity_statement(const Part& part) {
  return formatted("ALTER TABLE {} REPLICA IDENTITY FULL", part.name);
}

}  // namespace tablecast::connect::postgres
