find_package(yaml-cpp REQUIRED)
tablecast_layer(run
  SOURCES code_cache.cpp courier.cpp frames.cpp inputs.cpp outside.cpp protocol.cpp run_log.cpp runner.cpp
          scratch_pool.cpp small_frames.cpp sync.cpp time_limit.cpp version_store.cpp
          sql_file.cpp sql_function.cpp sql_inputs.cpp sql_options.cpp
          environments.cpp handover.cpp installer.cpp local_executor.cpp placement.cpp requirements.cpp
          channel.cpp worker.cpp worker_pool.cpp worker_user.cpp
          ray/driver.cpp ray/ray_executor.cpp
          stream/batch_frames.cpp stream/batch_queue.cpp stream/change_spool.cpp stream/follower.cpp stream/mirror.cpp
          stream/stream.cpp
  USES catalog connect
  LIBRARIES yaml-cpp::yaml-cpp)
# It touches every value of a stream.
set_source_files_properties(stream/change_spool.cpp PROPERTIES COMPILE_OPTIONS "${full_speed}")
