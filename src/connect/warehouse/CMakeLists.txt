target_sources(tablecast_connect PRIVATE last_ops.cpp staged_rows.cpp)

# What runs once per table.
set(planning check.cpp commit.cpp destination.cpp ledger.cpp mapped_file.cpp slot.cpp stored_keys.cpp table_path.cpp
    warehouse.cpp)
target_sources(tablecast_connect PRIVATE ${planning})
set_source_files_properties(${planning} TARGET_DIRECTORY tablecast_connect PROPERTIES COMPILE_OPTIONS -Og)
