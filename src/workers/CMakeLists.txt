tablecast_layer(
  SOURCES code_cache.cpp environments.cpp placement.cpp protocol.cpp requirements.cpp small_frames.cpp time_limit.cpp
          worker.cpp worker_pool.cpp worker_user.cpp
  EXPOSES versions)
