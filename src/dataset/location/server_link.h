// The base of the links to databases that are reached over a network.
#pragma once

#include <memory>

#include "dataset/location/link.h"

namespace tablecast::dataset {

// Queries bind their values. Writes spell them as literals, so that many rows take one round trip.
class ServerLink : public Link {
 public:
  ServerLink(LinkPool& pool, const db::Driver& driver, const std::stop_token& stop);

  db::SqlSession& sql() override { return *sql_; }
  using Link::run;
  std::int64_t run(const std::string& statement, Row values) override;
  void each(const std::string& query, Row values, const RowVisitor& visit) override;
  void insert(const std::string& target, std::size_t width, Row cells) override;

 protected:
  virtual std::string bytes_literal(std::string_view bytes) const = 0;
  // The dialect's own choice of a column for the field.
  db::SqlColumn usual_column(const Property& field);

 private:
  void append_literal(std::string& out, const Value& value);

  std::unique_ptr<db::SqlSession> sql_;
};

}  // namespace tablecast::dataset
