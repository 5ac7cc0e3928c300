tablecast_layer(catalog
  SOURCES catalog.cpp connections.cpp database.cpp definitions.cpp feeds.cpp current_runs.cpp history.cpp lineage.cpp
          reclaim.cpp migrations.cpp runs.cpp states.cpp
          failures.cpp snapshot.cpp vault.cpp versions.cpp
  USES model
  LIBRARIES PkgConfig::sqlite PkgConfig::sodium)
