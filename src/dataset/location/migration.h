// Location::check, migrate and release.
#pragma once

namespace tablecast::dataset {

class LinkPool;

void check_migration(LinkPool& pool);
void migrate_pool(LinkPool& pool);
void release_pool(LinkPool& pool);

}  // namespace tablecast::dataset
