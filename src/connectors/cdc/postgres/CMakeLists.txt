tablecast_layer(
  FAST connection.cpp decoder.cpp deferred_keys.cpp feed.cpp layout.cpp owned_resources.cpp position.cpp relation.cpp
       requirements.cpp start.cpp tables.cpp
  EXPOSES connectors/cdc db/postgres
  LIBRARIES PkgConfig::libpq)
