// A plan as Reach sees it: scopes of joined members, and the equalities that link their columns.
#pragma once

#include <algorithm>
#include <list>
#include <optional>

#include "sql/incremental/reach.h"

namespace tablecast::sql {

// Some columns of a plan, by the stored columns that they come from: of one leaf, or of one in each branch of a union.
struct Reach::End {
  struct Place {
    std::size_t leaf;
    Schema columns;
  };

  bool has_leaves_of(const End& other) const {
    return std::ranges::equal(places, other.places, {}, &Place::leaf, &Place::leaf) &&
           gives_whole_groups == other.gives_whole_groups;
  }
  void add_columns_of(const End& other) {
    for (std::size_t i = 0; i < places.size(); ++i) places[i].columns.append_range(other.places[i].columns);
  }
  std::size_t width() const { return places.front().columns.size(); }

  std::vector<Place> places;
  bool gives_whole_groups = false;
  bool is_padded = false;
  const Scope* scope = nullptr;  // In which the columns were named.
};

// Equalities that every row of a scope meets. One end may be in an enclosing scope, as with ON and in a subquery.
struct Reach::Link {
  enum class Nulls {
    never_match,
    match,
    decide_all,  // As in NOT IN, where a null on either side bears on every row of the other.
  };

  std::array<End, 2> ends;
  Nulls nulls = Nulls::never_match;
};

// A stretch of a plan that has only filters, projections and inner joins.
struct Reach::Scope {
  const Member* owner = nullptr;
  std::vector<std::unique_ptr<Member>> members;
  std::vector<Link> links;
  std::size_t first_leaf = 0, end_leaf = 0;

  bool has(const End& end) const { return end.places.front().leaf >= first_leaf && end.places.front().leaf < end_leaf; }
};

// One of the things that a scope joins.
struct Reach::Member {
  enum class Kind {
    leaf,
    union_all,  // Each row of its children counts alone.
    grouped,    // Each group of rows with one key does.
    optional,   // The far side of an outer join, or a subquery. It adds to the other members' rows, or tests them.
    opaque,     // Any row of its children may bear on any of its own.
  };

  Kind kind = Kind::leaf;
  const Scope* scope = nullptr;
  std::size_t leaf = 0;
  std::list<Scope> children;
  std::optional<End> key;
  std::string construct;  // For people.
  std::size_t first_leaf = 0, end_leaf = 0;

  bool has(std::size_t number) const { return number >= first_leaf && number < end_leaf; }
};

}  // namespace tablecast::sql
