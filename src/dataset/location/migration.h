// Location::check, migrate and release.
#pragma once

namespace tablecast::dataset {

class LinkPool;

void check_migration(LinkPool& site);
void migrate_site(LinkPool& site);
void release_site(LinkPool& site);

}  // namespace tablecast::dataset
