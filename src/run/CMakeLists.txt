tablecast_layer(run
  SOURCES code_cache.cpp courier.cpp frames.cpp inputs.cpp outside.cpp protocol.cpp run_log.cpp runner.cpp
          time_limit.cpp worker.cpp worker_pool.cpp
  USES catalog connect)
