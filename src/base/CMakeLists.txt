tablecast_layer(
  SOURCES clock.cpp encoding.cpp environment.cpp error.cpp exact_numbers.cpp files.cpp format.cpp ids.cpp
          log.cpp machine.cpp memory_budget.cpp parallel.cpp process.cpp retry.cpp text.cpp unicode.cpp xml.cpp
  FAST calendar.cpp decimal.cpp json.cpp
  LIBRARIES Iconv::Iconv PkgConfig::expat PkgConfig::sodium PkgConfig::utf8proc)
target_link_libraries(tablecast_base PUBLIC nlohmann_json::nlohmann_json Threads::Threads)
target_compile_definitions(tablecast_base PUBLIC TABLECAST_VERSION="${PROJECT_VERSION}")
