// The table `_tablecast_state`, in which a location keeps its own records as small named texts: which dataset owns each
// table, how the table's rows are laid out in the outbox, and which transaction wrote last. Several datasets may share
// it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/location/link.h"
#include "dataset/schema/object_schema.h"

namespace tablecast::dataset {

// Every property that a table has had, in the order in which they came. An outbox row has id, version, created and
// updated, and then these, so a change that waits there can still be read after the schema has changed.
struct OutboxLayout {
  static constexpr std::size_t first_property_place = 4;

  std::vector<Property> properties;  // None is `required`. One that was dropped has no name.

  static OutboxLayout parse(std::string_view text);
  std::string text() const;

  // Throws `conflict` unless it has each of the schema's properties.
  Places places(const ObjectSchema& schema) const;
};

Property as_optional(Property property);

namespace state {
// Random, and new whenever the outbox's numbers start again.
constexpr std::string_view epoch = "epoch";
// Names the last write transaction, which locks it first. The owner of tables is whoever has this row.
constexpr std::string_view writer = "writer";
constexpr std::string_view captures = "captures";
}  // namespace state

// The name of a *claim*: the row that says which dataset owns a table. Its text is the table's OutboxLayout.
std::string claim_name(std::string_view table);

struct Claim {
  std::string table;
  std::string owner;
  bool is_released = false;  // The owner has gone, and another may take the table.
  OutboxLayout layout;
};

// The rows of the link's own dataset.
class StateTable {
 public:
  explicit StateTable(Link& link) : link_(link) {}

  bool exists();
  void create();

  std::optional<std::string> get(std::string_view name);
  // Waits for a transaction that has changed the row.
  std::optional<std::string> get_settled(std::string_view name);
  void set(std::string_view name, std::string_view text);
  // False if there is no such row.
  bool update(std::string_view name, std::string_view text);
  void remove(std::string_view name);
  // All but the claims.
  void remove_all();

  // Every dataset's, not only this one's.
  std::vector<Claim> claims();
  void take_claim(std::string_view table, const OutboxLayout& layout);
  // What a person can run to free another owner's tables.
  std::string release_statement(std::string_view owner);

 private:
  std::optional<std::string> select(std::string_view name, std::string_view locking);

  Link& link_;
};

// The definition of a text column called `name`, for one of Tablecast's own tables.
std::string text_column(Link& link, const std::string& name, std::size_t key_columns = 0);

}  // namespace tablecast::dataset
