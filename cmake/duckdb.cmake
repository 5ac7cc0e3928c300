# conda-forge has DuckDB's library but not its headers, so those come from its makers' source package. The SQL worker
# uses the C++ interface, which holds for one release only: change this together with environment.yml.
block()
  set(release 1.5.1)
  set(url https://files.pythonhosted.org/packages/ae/62/590caabec6c41003f46a244b6fd707d35ca2e552e0c70cbf454e08bf6685)
  string(APPEND url /duckdb-${release}.tar.gz)
  set(sha256 b370d1620a34a4538ef66524fcee9de8171fa263c701036a92bc0b4c1f2f9c6d)

  list(GET CMAKE_PREFIX_PATH 0 environment)
  file(GLOB installed ${environment}/conda-meta/libduckdb-${release}-*.json)
  if(NOT installed)
    message(FATAL_ERROR "environment.yml and cmake/duckdb.cmake name different releases of DuckDB")
  endif()

  set(headers ${environment}/include/duckdb-${release})
  file(LOCK ${headers}.lock)
  if(NOT EXISTS ${headers})
    set(inside duckdb-${release}/external/duckdb/src/include)
    file(DOWNLOAD ${url} ${headers}.part/source.tar.gz EXPECTED_HASH SHA256=${sha256} TLS_VERIFY ON)
    file(ARCHIVE_EXTRACT INPUT ${headers}.part/source.tar.gz DESTINATION ${headers}.part PATTERNS ${inside})
    file(RENAME ${headers}.part/${inside} ${headers})
    file(REMOVE_RECURSE ${headers}.part)
  endif()
  file(LOCK ${headers}.lock RELEASE)

  find_library(duckdb_library duckdb REQUIRED)
  add_library(libduckdb INTERFACE)
  target_include_directories(libduckdb SYSTEM INTERFACE ${headers})
  target_link_libraries(libduckdb INTERFACE ${duckdb_library})
  # As the library was built, so that the code in its headers is the same on both sides.
  target_compile_definitions(libduckdb INTERFACE NDEBUG)
  # Of two precompiled headers, Clang takes the later.
  tablecast_precompile(precompiled HEADERS precompiled.h precompiled_duckdb.h OPTIONS -DNDEBUG -isystem ${headers})
  target_compile_options(libduckdb INTERFACE ${precompiled})
endblock()
