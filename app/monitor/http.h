// As much HTTP as the monitor and its client need. docs/reference/outputs.md states the limits.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace shardlab::monitor {

struct Endpoint {
  std::string host = "127.0.0.1";
  std::uint16_t port = 0;

  /// "9100", "0.0.0.0:9100" or "[::1]:9100", perhaps as a URL. Throws InputError that names `origin`.
  static Endpoint parse(const std::string& text, const std::string& origin);
  [[nodiscard]] std::string text() const;
};

struct Reply {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
};

/// Answers GET and HEAD on a thread of its own, until it is destroyed.
class Server {
 public:
  using Handler = std::function<Reply(const std::string& target)>;

  /// Port 0 is any free one. Throws InputError if it cannot listen.
  Server(const Endpoint& endpoint, Handler handler);
  ~Server();

  [[nodiscard]] Endpoint endpoint() const;

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

/// Throws std::system_error where nothing answers in time.
Reply get(const Endpoint& endpoint, const std::string& target);

}  // namespace shardlab::monitor
