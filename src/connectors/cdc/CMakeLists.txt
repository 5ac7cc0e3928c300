tablecast_layer(
  FAST column_choices.cpp growing_feed.cpp
  EXPOSES db)
