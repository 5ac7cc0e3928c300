find_package(OpenSSL REQUIRED)
target_sources(tablecast_dataset PRIVATE
  evaluation.cpp filter.cpp fraction.cpp number.cpp parser.cpp pattern.cpp restrictions.cpp tokens.cpp typing.cpp)
target_link_libraries(tablecast_dataset PRIVATE OpenSSL::Crypto PkgConfig::utf8proc)
