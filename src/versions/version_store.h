// Reads and writes table versions. The catalog says which files a version has and the store holds them; this joins the
// two, so that a run deals in frames alone.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "catalog/versions.h"
#include "diff/diff.h"
#include "diff/row_finder.h"
#include "model/run_log.h"
#include "versions/frames.h"
#include "versions/version_files.h"
#include "versions/version_writer.h"

namespace tablecast::versions {

class VersionStore {
 public:
  // With an attempt's stop token, reading its frames sits out an outage of a bucket.
  VersionStore(catalog::Versions& versions, const VersionFiles& files, std::stop_token attempt = {})
      : versions_(versions), files_(files), attempt_(std::move(attempt)) {}

  // Its files stay readable for as long as this store lives, so frames that are made of them need no pin.
  Scan open(VersionKey version) const { return open(versions_.scan(version)); }
  Scan open(Scan stored) const;
  // A damaged version must not stand in the way of the one that replaces it, nor lend it its files.
  std::optional<Scan> open_if_sound(VersionKey version) const;
  BaseVersion open_as_base(VersionKey version) const;

  // Whether their schemas or rows differ, in any order. Each fingerprint is computed once, and only if it must be.
  bool differ(const catalog::Version& a, const catalog::Version& b, const diff::Workspace& workspace) const;

  // Whether a frame is made of the version's very files.
  bool is_same_frame(VersionKey version, const Scan& frame) const;
  // From no rows if there is no `from`. By key if both versions were committed with the same keys.
  diff::Diff diff(const std::optional<catalog::Version>& from, const catalog::Version& to,
                  const diff::Workspace& workspace) const;
  // The frame that @CHANGES gives. It warns of deleted rows whose values it cannot hold.
  Scan changes(const std::optional<catalog::Version>& from, const catalog::Version& to,
               const diff::Workspace& workspace, RunLog& log) const;

  // Whether a version was committed with these keys, and so was checked.
  bool has_keys(VersionKey version, const Keys& keys) const;
  // Throws unless `keys` are unique and not null in the frame. If it differs little from its parent or from `previous`,
  // and that has the keys, only the new rows are looked at.
  void check_keys(const ResultFrame& frame, const Keys& keys, std::optional<VersionKey> previous,
                  diff::RowFinder& finder, const diff::Workspace& workspace) const;
  // A version that adds as little as it can to `previous`. Its new files are still in the scratch folder.
  catalog::NewVersion shape(const ResultFrame& frame, const Keys& keys, std::optional<VersionKey> previous,
                            const diff::Workspace& workspace) const;
  // Moves their new files into the store. Keep the pin until they are in the catalog.
  Pin adopt(const std::vector<catalog::NewVersion*>& versions) const;

  // After adopt(). A keyed version is likely to be compared twice, with the one before it and the one after.
  void prepare_for_diffs(const catalog::NewVersion& version, const diff::Workspace& workspace) const;

 private:
  bool may_repeat(VersionKey version, const ResultFrame& frame) const;
  std::string known_sum_of_rows(VersionKey version) const;  // Or empty.
  std::string sum_of_rows(VersionKey version, const Scan& scan, const diff::Workspace& workspace) const;

  catalog::Versions& versions_;
  const VersionFiles& files_;
  std::stop_token attempt_;
  mutable Mutex mutex_;
  mutable std::vector<Pin> opened_ GUARDED_BY(mutex_);
};

Keys shared_keys(const std::optional<catalog::Version>& from, const catalog::Version& to);

}  // namespace tablecast::versions
