tablecast_layer(
  SOURCES audit.cpp caller.cpp keyring.cpp logins.cpp passwords.cpp throttle.cpp users.cpp
  EXPOSES catalog
  LIBRARIES PkgConfig::sodium)
