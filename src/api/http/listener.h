// An HTTP server on one port or Unix socket, which hands each request to a Router. Only its source knows the HTTP
// library.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "api/http/router.h"
#include "base/files.h"

namespace tablecast::api {

struct Transport {
  // PEM files. With them, the listener speaks only TLS.
  std::optional<Path> certificate;
  std::optional<Path> key;
  bool is_behind_proxy = false;  // One that ends TLS, and adds its client to X-Forwarded-For.

  bool is_secure() const { return certificate || is_behind_proxy; }
};

class Listener {
 public:
  explicit Listener(const Transport& transport = {});
  // Waits for the requests in progress.
  ~Listener();

  // Replaces any file at `path` with a socket that only this user can reach. Whoever does is the owner.
  void bind_socket(const Path& path);
  // Port 0 picks a free one. Nothing if the port is taken.
  std::optional<int> bind_port(const std::string& address, int port);

  // Starts answering, on threads of its own. Clients that connected since the bind have been waiting.
  void serve(std::shared_ptr<const Router> router);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tablecast::api
