tablecast_layer(
  FAST file_cache.cpp store.cpp
  EXPOSES store/remote)
