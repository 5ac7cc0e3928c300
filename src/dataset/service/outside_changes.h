// Finds what an edit changes about where the server connects, and puts each to DatasetEdit::authorize.
#pragma once

#include "dataset/service/datasets.h"
#include "dataset/service/revision.h"

namespace tablecast::dataset {

// A dataset's location, its data locations, and the addresses of its outside topics.
void authorize_definition(const DatasetEdit& edit, const Revision::Subject& subject, const DatasetDefinition& wanted);

// Connections, and the deletion of datasets. Call it within the edit's transaction, once the edit has been written, so
// that it does not matter how the edit came about.
void authorize_connections(const DatasetEdit& edit, const engine::Topology& before, catalog::Catalog& catalog);

}  // namespace tablecast::dataset
