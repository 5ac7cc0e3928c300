#include "catalog/catalog.h"

#include "catalog/migrations.h"

namespace tablecast::catalog {

Catalog::Catalog(const Home& home) : database(home.catalog()), connections(database, home.secret_key()) {
  migrate(database);
  if (auto id = database.value<FolderId>("SELECT id FROM folder")) {
    folder = std::move(*id);
    return;
  }
  folder = FolderId::random();
  Transaction transaction(database);
  database.execute("INSERT INTO folder VALUES (?)", folder);
  definitions.add_project(std::string(default_project), "");
  transaction.commit();
}

}  // namespace tablecast::catalog
