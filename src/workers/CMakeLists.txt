tablecast_layer(
  SOURCES channel.cpp code_cache.cpp environments.cpp installer.cpp placement.cpp protocol.cpp requirements.cpp
          small_frames.cpp time_limit.cpp worker.cpp worker_pool.cpp worker_user.cpp
  EXPOSES versions)
