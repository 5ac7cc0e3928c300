tablecast_layer(
  SOURCES backup.cpp exposition.cpp failure_topics.cpp folder_snapshot.cpp monitoring.cpp verify.cpp
  EXPOSES engine events
  USES dataset/service)
