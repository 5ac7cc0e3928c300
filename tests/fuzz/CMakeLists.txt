add_library(fuzz_targets STATIC files.cpp languages.cpp logs.cpp)
target_include_directories(fuzz_targets PUBLIC . PRIVATE ../unit)
tablecast_uses(fuzz_targets api/graphql connectors/cdc/mysql connectors/cdc/postgres connectors/database
               db/mysql db/postgres db/sqlite)
target_link_libraries(fuzz_targets PRIVATE PkgConfig::libpq nlohmann_json::nlohmann_json)

# Only `./dev fuzz` builds it, as it needs the sanitizers' libraries.
add_executable(fuzz EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(fuzz PRIVATE fuzz_targets tablecast_base)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
