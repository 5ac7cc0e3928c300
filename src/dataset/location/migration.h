// Location::check, migrate and release.
#pragma once

namespace tablecast::dataset {

class Site;

void check_migration(Site& site);
void migrate_site(Site& site);
void release_site(Site& site);

}  // namespace tablecast::dataset
