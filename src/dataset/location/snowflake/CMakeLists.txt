target_sources(tablecast_dataset PRIVATE
  bulk_session.cpp deferring_session.cpp packed_sql.cpp pending_edits.cpp snowflake.cpp streams.cpp)
