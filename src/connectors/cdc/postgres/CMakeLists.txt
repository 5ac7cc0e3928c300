tablecast_layer(
  FAST belongings.cpp connection.cpp decoder.cpp deferred_keys.cpp feed.cpp layout.cpp log_stream.cpp position.cpp
       relation.cpp requirements.cpp server_casts.cpp slot.cpp snapshot.cpp start.cpp tables.cpp timeline.cpp
  EXPOSES connectors/cdc db/postgres
  LIBRARIES PkgConfig::libpq)
