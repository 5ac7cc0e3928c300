tablecast_layer(
  SOURCES batch_frames.cpp batch_queue.cpp  follower.cpp stream.cpp
  FAST change_spool.cpp
  EXPOSES run
  USES db formats/inference)
