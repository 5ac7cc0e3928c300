tablecast_layer(access
  SOURCES audit.cpp caller.cpp keyring.cpp logins.cpp passwords.cpp throttle.cpp users.cpp
  USES catalog
  LIBRARIES PkgConfig::sodium)
