find_package(yaml-cpp REQUIRED)
tablecast_layer(run
  SOURCES code_cache.cpp courier.cpp frames.cpp inputs.cpp outside.cpp protocol.cpp run_log.cpp runner.cpp
          sql_file.cpp sql_function.cpp sql_inputs.cpp sql_options.cpp sync.cpp
          time_limit.cpp version_store.cpp worker.cpp worker_pool.cpp
  USES catalog connect
  LIBRARIES yaml-cpp::yaml-cpp)
