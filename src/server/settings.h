// What settings.yaml in the data folder may say.
#pragma once

#include <optional>

#include "model/home.h"
#include "query/sql_settings.h"
#include "run/worker.h"

namespace tablecast::server {

struct Settings {
  std::optional<int> port;  // If absent, the usual port or else any free one.
  run::WorkerSettings workers;
  query::SqlSettings sql;
};

// The defaults if there is no file. Refuses an unknown or mistyped setting, naming its line.
Settings read_settings(const Home& home);

}  // namespace tablecast::server
