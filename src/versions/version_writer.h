// Decides which files a new version is made of, whether a run gives a whole frame, appended rows or changes.
//
// A version is a list of layers, and a new one adds a layer to an earlier version. So it costs what changed. Small
// layers are merged as they gather: a version has a logarithmic number of them, and a row is rewritten a logarithmic
// number of times. New files are written to the scratch folder. Nothing here touches the catalog or the store.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "catalog/versions.h"
#include "diff/row_guard.h"

namespace tablecast::versions {

using Keys = std::vector<std::string>;

// The version to build on. An empty one stands for none.
struct BaseVersion {
  Scan scan;
  std::vector<VersionKey> owners;  // For each of its layers, the version that added it.
  Keys keys;
};

// What a source says has happened to a keyed table.
struct KeyedChanges {
  std::optional<Scan> loaded;  // Rows that replaced all others first, if any did.
  diff::RowExchange exchange;  // Then the old and the new row of each change.
  std::vector<bool> is_added;  // For each row of `exchange`, in the order of the changes, whether it is a new one.
};

// `table` after `change`, whose removed rows are exactly as it has them. With no keys, equal rows count one by one.
Scan with_layer(Scan table, const diff::RowExchange& change, const Keys& keys);
// The same as a version. `change` has some rows.
catalog::NewVersion change_rows(const BaseVersion& base, const diff::RowExchange& change, const Keys& keys,
                                const diff::Workspace& workspace);

// The rows of `base`, and then those of `added`, in order.
catalog::NewVersion append_rows(const BaseVersion& base, const Scan& added, const Keys& keys,
                                const diff::Workspace& workspace);

// What `changes` make of `base`, or nothing if no row changes. The old rows in `changes` need not be right: where they
// are not, the last change to each key decides. `guard` is null or describes `base`; afterwards, null or the result.
std::optional<catalog::NewVersion> apply_changes(const BaseVersion& base, const KeyedChanges& changes, const Keys& keys,
                                                 std::unique_ptr<diff::RowGuard>& guard,
                                                 const diff::Workspace& workspace);

}  // namespace tablecast::versions
