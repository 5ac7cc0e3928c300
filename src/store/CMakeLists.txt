tablecast_layer(
  FAST cached_file.cpp file_cache.cpp sound_files.cpp store.cpp
  EXPOSES store/remote)
