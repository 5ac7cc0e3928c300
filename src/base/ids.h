// Each kind of id is its own type, so that one cannot be passed for another.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace tablecast {

// 26 random base32 characters: 130 bits.
std::string random_id();
bool is_random_id(std::string_view text);

// A row of the catalog. Users never see one.
template <typename Tag>
struct Key {
  std::int64_t value = 0;
  auto operator<=>(const Key&) const = default;
};

// An id that users or outside systems see. It says nothing about order.
template <typename Tag>
struct Id {
  std::string text;
  static Id random() { return {random_id()}; }
  auto operator<=>(const Id&) const = default;
};

using ProjectKey = Key<struct ProjectTag>;
using CollectionKey = Key<struct CollectionTag>;
using ConnectionKey = Key<struct ConnectionTag>;  // One version of a collection's connection.
using FunctionKey = Key<struct FunctionTag>;
using TableKey = Key<struct TableTag>;
using VersionKey = Key<struct VersionTag>;
using PlanKey = Key<struct PlanTag>;
using RunKey = Key<struct RunTag>;

using VersionId = Id<VersionTag>;
using PlanId = Id<PlanTag>;
using RunId = Id<RunTag>;  // Users know it as the transaction id.
using DeliveryId = Id<struct DeliveryTag>;
using HistoryId = Id<struct HistoryTag>;  // One subscriber's unbroken series of deliveries.
using FolderId = Id<struct FolderTag>;    // The server's data folder.

using UserKey = Key<struct UserTag>;
using TokenId = Id<struct TokenTag>;

}  // namespace tablecast
