// Where the next page starts: the sort keys of the last object of this one. So objects that come or go between two
// pages move no other from one page to the next.
#pragma once

#include <string>
#include <string_view>

#include "dataset/location/kept_row.h"
#include "dataset/location/link.h"
#include "dataset/objects/objects.h"
#include "dataset/objects/sort_order.h"

namespace tablecast::dataset {

class PagingTokens {
 public:
  PagingTokens(const ObjectQuery& query, std::size_t slot, const SortOrder& order);

  // Safe in a URL, and short enough for one.
  std::string after(connect::sql::Row object) const;
  // An object that has only its keys. Throws `invalid` for a token of another query. Keys too long for a token are read
  // from the object again, which is a `conflict` if they have changed.
  OwnedRow read(std::string_view token, Link& link) const;

 private:
  std::string keys_of(connect::sql::Row object) const;
  OwnedRow read_again(connect::sql::Row reference, Link& link) const;

  std::size_t slot_;
  const SortOrder& order_;
  std::string query_digest_;
};

}  // namespace tablecast::dataset
