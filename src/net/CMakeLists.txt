pkg_check_modules(curl REQUIRED IMPORTED_TARGET GLOBAL libcurl)

tablecast_layer(net SOURCES http_client.cpp s3_client.cpp USES base LIBRARIES PkgConfig::curl)
