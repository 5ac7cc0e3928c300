// Stores old versions' files again as differences, much as git packs objects.
//
// A file that a version drops mostly has rows that the files in its place have too, in whatever order. So it becomes a
// list of spans of those, and only its other rows go into a pack. A small file is packed even if it shares nothing, so
// that many become one.
//
// Spans point from old to new, so the newest version stays whole, and retention frees the oldest without a rewrite. A
// file stays whole too if the chain that rests on it has become dear to read.
#pragma once

#include "diff/workspace.h"
#include "versions/version_files.h"

namespace tablecast::versions {

// Packs the start of `history`, but for the `spared` files. Its new files are in the store, and nothing is changed in
// the catalog. The caller keeps files from being removed until it has recorded the result.
catalog::Packing pack(const catalog::UnpackedHistory& history, const std::set<catalog::FileKey>& spared,
                      const VersionFiles& files, const diff::Workspace& workspace);

}  // namespace tablecast::versions
