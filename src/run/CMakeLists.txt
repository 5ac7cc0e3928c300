find_package(yaml-cpp REQUIRED)
tablecast_layer(run
  SOURCES code_cache.cpp courier.cpp frames.cpp inputs.cpp outside.cpp protocol.cpp run_log.cpp runner.cpp
          sql_file.cpp sql_function.cpp sql_inputs.cpp sql_options.cpp sync.cpp
          time_limit.cpp version_store.cpp worker.cpp worker_pool.cpp
          environments.cpp installer.cpp requirements.cpp
          stream/batch_frames.cpp stream/batch_queue.cpp stream/change_spool.cpp stream/follower.cpp stream/mirror.cpp
          stream/stream.cpp
  USES catalog connect
  LIBRARIES yaml-cpp::yaml-cpp)
target_sources(tablecast_run PRIVATE handover.cpp worker_user.cpp)
target_sources(tablecast_run PRIVATE local_executor.cpp placement.cpp ray/driver.cpp ray/ray_executor.cpp)
# It touches every value of a stream.
set_source_files_properties(stream/change_spool.cpp PROPERTIES COMPILE_OPTIONS "${full_speed}")
