# Only `./dev fuzz` builds it, as it needs the sanitizers' libraries.
add_executable(fuzz EXCLUDE_FROM_ALL files.cpp languages.cpp logs.cpp main.cpp)
target_include_directories(fuzz PRIVATE . ../unit)
target_link_libraries(fuzz PRIVATE tablecast_api PkgConfig::libpq nlohmann_json::nlohmann_json)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
