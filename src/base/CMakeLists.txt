find_package(Iconv REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
pkg_check_modules(expat REQUIRED IMPORTED_TARGET GLOBAL expat)

tablecast_layer(base
  SOURCES clock.cpp encoding.cpp error.cpp files.cpp format.cpp ids.cpp environment.cpp exact_numbers.cpp json.cpp json_parser.cpp log.cpp
          parallel.cpp process.cpp text.cpp unicode.cpp xml.cpp
  LIBRARIES PkgConfig::sodium PkgConfig::expat PkgConfig::utf8proc Iconv::Iconv)
target_link_libraries(tablecast_base PUBLIC nlohmann_json::nlohmann_json Threads::Threads)
target_compile_definitions(tablecast_base PUBLIC TABLECAST_VERSION="${PROJECT_VERSION}")
set_source_files_properties(json_parser.cpp PROPERTIES COMPILE_OPTIONS "${full_speed}")
