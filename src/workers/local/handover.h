// Passes a call's files to a worker that is another system user, and its results back. Such a worker cannot enter the
// store: it gets links to its own inputs. Its results are copied, since it could still write to a file that it made.
#pragma once

#include <functional>
#include <optional>

#include "base/process.h"
#include "model/home.h"
#include "workers/protocol.h"

namespace tablecast::run {

// `exchange` gets the call as the worker must see it. With no `user`, that is `call` itself.
Reply hand_over(const Call& call, const std::optional<SystemUser>& user, const Home& home,
                const std::function<Reply(const Call&)>& exchange);

}  // namespace tablecast::run
