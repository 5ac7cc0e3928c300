// A Databricks workspace's REST API: where it is, the login, and its errors.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/session.h"
#include "db/table_name.h"
#include "net/http/rest_client.h"

namespace tablecast::connect::databricks {

// A connection's fields, checked.
struct Settings {
  static std::vector<ConnectionField> fields();
  explicit Settings(const Connection& connection);

  // With the connection's catalog and schema where it has none, in lower case as Unity Catalog keeps it. Throws
  // `invalid` for a name that cannot be there.
  db::TablePath resolve(db::TablePath path) const;

  std::string url;
  std::string token_url;
  net::Headers routing;  // What picks the workspace, on a host that several share.
  std::string warehouse_id;
  std::string catalog;
  std::string schema;
  db::TablePath volume;
};

// Throws as a Warehouse does.
class Workspace {
 public:
  explicit Workspace(const Session& session);

  const Settings& settings() const { return settings_; }
  const std::stop_token& stop() const { return stop_; }

  // As RestClient's, but a request's `url` is a path.
  net::HttpReply send(net::HttpRequest request, const net::Resend& resend = {});
  void send_and_forget(net::HttpRequest request) const;

  // These two throw the error in a reply that is not a success.
  void check(const net::HttpReply& reply) const;
  Json json_of(const net::HttpReply& reply) const;

  // Unity Catalog's description. Nothing if there is no such table.
  std::optional<Json> describe(const db::TablePath& table);
  // Throws unless the connection's schema and volume can be seen.
  void require_schema_and_volume();

 private:
  net::HttpReply look_up(std::string_view kind, const std::string& name);

  std::stop_token stop_;
  Settings settings_;
  net::RestClient rest_;
};

}  // namespace tablecast::connect::databricks
