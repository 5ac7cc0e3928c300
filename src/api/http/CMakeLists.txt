tablecast_layer(
  SOURCES connection_threads.cpp gate.cpp listener.cpp long_polls.cpp object_requests.cpp router.cpp traffic.cpp
  EXPOSES access dataset/service operations
  LIBRARIES OpenSSL::Crypto OpenSSL::SSL httplib)
