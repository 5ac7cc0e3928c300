tablecast_layer(
  SOURCES backup.cpp cut.cpp exposition.cpp failure_topics.cpp health.cpp manifest.cpp metrics.cpp restore.cpp
          verify.cpp
  EXPOSES engine events
  USES dataset/service)
