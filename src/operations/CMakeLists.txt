tablecast_layer(operations
  SOURCES backup.cpp cut.cpp exposition.cpp failure_topics.cpp health.cpp manifest.cpp metrics.cpp restore.cpp
          verify.cpp
  USES dataset)
