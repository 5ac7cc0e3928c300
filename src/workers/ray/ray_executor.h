// Runs functions on a Ray cluster. Its nodes read the bucket themselves and write in the attempt's staging folder; the
// server sends only descriptions, and the frames that exist nowhere else, such as a source's.
#pragma once

#include <memory>

#include "store/store.h"
#include "workers/executor.h"

namespace tablecast::workers {

// `settings.ray` must be set, and `store` in a bucket.
std::unique_ptr<Executor> make_ray_executor(Environments& environments, const store::Store& store, const Home& home,
                                            const WorkerSettings& settings);

}  // namespace tablecast::workers
