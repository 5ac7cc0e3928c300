// The base of the links to databases that are reached over a network.
#pragma once

#include <memory>

#include "dataset/location/link.h"

namespace tablecast::dataset {

// Queries bind their values. Writes spell them as literals, so that many rows take one round trip.
class ServerLink : public Link {
 public:
  ServerLink(LinkPool& pool, const connect::sql::Driver& driver, const std::stop_token& stop);

  connect::sql::SqlSession& sql() override { return *sql_; }
  using Link::run;
  std::int64_t run(const std::string& statement, connect::sql::Row values) override;
  void each(const std::string& query, connect::sql::Row values, const RowVisitor& visit) override;
  void insert(const std::string& target, std::size_t width, connect::sql::Row cells) override;

 protected:
  virtual std::string bytes_literal(std::string_view bytes) const = 0;
  // The dialect's own choice of a column for the field.
  connect::sql::SqlColumn usual_column(const Property& field);

 private:
  void append_literal(std::string& out, const connect::sql::Value& value);

  std::unique_ptr<connect::sql::SqlSession> sql_;
};

}  // namespace tablecast::dataset
