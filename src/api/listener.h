// An HTTP endpoint. This is the only file that knows the HTTP library.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "api/router.h"
#include "base/files.h"

namespace tablecast::api {

class Listener {
 public:
  // With a token, every request but the health check must bear it.
  explicit Listener(std::optional<std::string> token);
  // Waits for the requests in progress.
  ~Listener();

  // Replaces any file at `path` with a socket that only this user can reach.
  void bind_socket(const Path& path);
  // On 127.0.0.1; port 0 picks a free one. Nothing if the port is taken.
  std::optional<int> bind_port(int port);

  // Starts answering, on threads of its own. Clients that connected since the bind have been waiting.
  void serve(std::shared_ptr<const Router> router);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tablecast::api
