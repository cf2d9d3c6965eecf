#include "app/monitor/http.h"

#include <utility>  // Boost 1.74's Asio uses std::exchange without it
// clang-format off
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
// clang-format on
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <list>
#include <thread>

#include "core/errors.h"
#include "io/document.h"

namespace shardlab::monitor {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::ip::tcp;

constexpr std::size_t kMostConnections = 32;
constexpr std::uint32_t kMostRequestBytes = 8 << 10;
constexpr std::uint64_t kMostReplyBytes = 16 << 20;
constexpr std::chrono::seconds kRequestTime{5};
constexpr std::chrono::seconds kReplyTime{15};

std::string unbracketed(const std::string& host) {
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

/// A web page can point a name of its own at 127.0.0.1, and so read a server that answers to any name.
bool names_loopback(std::string host) {
  if (!host.ends_with(']')) host = host.substr(0, host.rfind(':'));
  beast::error_code not_an_address;
  return host.empty() || boost::iequals(host, "localhost") ||
         asio::ip::make_address(unbracketed(host), not_an_address).is_loopback();
}

/// One request and its reply.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, const Server::Handler& handler, bool is_private)
      : stream_(std::move(socket)), handler_(handler), is_private_(is_private) {}

  void start() {
    parser_.header_limit(kMostRequestBytes);
    stream_.expires_after(kRequestTime);
    http::async_read_header(stream_, buffer_, parser_,
                            [self = shared_from_this()](beast::error_code error, std::size_t /*bytes*/) {
                              if (!error) return self->send(self->answer());
                              if (error == http::error::header_limit || error == http::error::buffer_overflow)
                                return self->send({.status = 431, .body = "the request is over 8 KiB\n"});
                              if (error != http::error::end_of_stream &&
                                  error.category() == make_error_code(http::error::bad_method).category())
                                self->send({.status = 400, .body = "that is not HTTP\n"});
                            });
  }

  void close() { stream_.close(); }

 private:
  Reply answer() {
    const auto& request = parser_.get();
    if (request.method() != http::verb::get && request.method() != http::verb::head)
      return {.status = 405, .body = "the monitor is read-only\n"};
    if (is_private_ && !names_loopback(std::string(request[http::field::host])))
      return {.status = 403, .body = "ask for localhost, or give --monitor an address\n"};
    try {
      return handler_(std::string(request.target()));
    } catch (const std::exception& error) {
      return {.status = 500, .body = std::string(error.what()) + "\n"};
    }
  }

  void send(Reply reply) {
    response_.result(reply.status);
    response_.set(http::field::content_type, reply.content_type);
    response_.set(http::field::cache_control, "no-store");
    response_.set(http::field::allow, "GET, HEAD");
    response_.set("X-Content-Type-Options", "nosniff");
    response_.keep_alive(false);
    response_.content_length(reply.body.size());
    if (parser_.get().method() != http::verb::head) response_.body() = std::move(reply.body);
    stream_.expires_after(kReplyTime);
    http::async_write(stream_, response_, [self = shared_from_this()](beast::error_code error, std::size_t /*bytes*/) {
      self->stream_.socket().shutdown(tcp::socket::shutdown_send, error);
      self->drain(16);
    });
  }

  /// To close with bytes unread would reset the connection, and the client might lose the reply.
  void drain(int reads) {
    buffer_.clear();
    stream_.async_read_some(buffer_.prepare(kMostRequestBytes),
                            [self = shared_from_this(), reads](beast::error_code error, std::size_t /*bytes*/) {
                              if (!error && reads > 1) self->drain(reads - 1);
                            });
  }

  beast::tcp_stream stream_;
  const Server::Handler& handler_;
  bool is_private_;
  beast::flat_buffer buffer_{2 * kMostRequestBytes};
  http::request_parser<http::empty_body> parser_;
  http::response<http::string_body> response_;
};

}  // namespace

Endpoint Endpoint::parse(const std::string& text, const std::string& origin) {
  std::string rest = text.starts_with("http://") ? text.substr(7) : text;
  if (rest.ends_with('/')) rest.pop_back();
  const std::size_t colon = rest.rfind(':');
  Endpoint endpoint;
  if (colon != std::string::npos && colon > 0) endpoint.host = unbracketed(rest.substr(0, colon));
  if (boost::iequals(endpoint.host, "localhost")) endpoint.host = Endpoint().host;
  const std::string_view digits = std::string_view(rest).substr(colon + 1);
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), endpoint.port);
  if (error != std::errc() || end != digits.end())
    refuse("{} {}: expected a port up to 65535, such as 9100, or ADDRESS:PORT", origin, printable(text));
  return endpoint;
}

std::string Endpoint::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

class Server::Listener {
 public:
  Listener(const tcp::endpoint& local, Handler handler)
      : handler_(std::move(handler)), acceptor_(context_, local), local_(acceptor_.local_endpoint()) {
    accept();
    thread_ = std::thread([this] { context_.run(); });
  }

  ~Listener() {
    context_.stop();
    thread_.join();
  }

  [[nodiscard]] const tcp::endpoint& local() const { return local_; }

 private:
  void accept() {
    acceptor_.async_accept([this](beast::error_code error, tcp::socket socket) {
      if (!error) admit(std::move(socket));
      // With no descriptor left, to try again at once would spin.
      pause_.expires_after(std::chrono::milliseconds(error ? 100 : 0));
      pause_.async_wait([this](beast::error_code /*never cancelled*/) { accept(); });
    });
  }

  /// The oldest connection gives way, so that idle ones cannot shut a scraper out.
  void admit(tcp::socket socket) {
    connections_.remove_if(std::mem_fn(&std::weak_ptr<Connection>::expired));
    if (connections_.size() == kMostConnections) {
      connections_.front().lock()->close();
      connections_.pop_front();
    }
    const auto connection = std::make_shared<Connection>(std::move(socket), handler_, local_.address().is_loopback());
    connections_.push_back(connection);
    connection->start();
  }

  Handler handler_;
  asio::io_context context_{1};
  tcp::acceptor acceptor_;
  tcp::endpoint local_;
  asio::steady_timer pause_{context_};
  std::list<std::weak_ptr<Connection>> connections_;
  std::thread thread_;
};

Server::Server(const Endpoint& endpoint, Handler handler) {
  beast::error_code error;
  const asio::ip::address address = asio::ip::make_address(endpoint.host, error);
  if (error)
    refuse("cannot listen on {}: give a numeric address of this host, such as 0.0.0.0 for all of them",
           printable(endpoint.host));
  try {
    listener_ = std::make_unique<Listener>(tcp::endpoint(address, endpoint.port), std::move(handler));
  } catch (const boost::system::system_error& failure) {
    refuse("cannot listen on {}: {}; choose another port, or 0 for any free one", endpoint.text(),
           failure.code().message());
  }
}

Server::~Server() = default;

Endpoint Server::endpoint() const { return {listener_->local().address().to_string(), listener_->local().port()}; }

Reply get(const Endpoint& endpoint, const std::string& target) {
  asio::io_context context;
  beast::tcp_stream stream(context);
  beast::error_code failure;
  // Only the asynchronous calls have a time limit.
  const auto done = [&](beast::error_code error, const auto& /*result*/) { failure = error; };
  const auto finish = [&] {
    context.restart();
    context.run();
    if (failure) throw std::system_error(failure);
  };
  const auto addresses = tcp::resolver(context).resolve(endpoint.host, std::to_string(endpoint.port), failure);
  finish();
  stream.expires_after(kReplyTime);
  stream.async_connect(addresses, done);
  finish();
  http::request<http::empty_body> request(http::verb::get, target, 11);
  request.set(http::field::host, endpoint.text());
  http::async_write(stream, request, done);
  finish();
  beast::flat_buffer buffer;
  http::response_parser<http::string_body> parser;
  parser.body_limit(kMostReplyBytes);
  http::async_read(stream, buffer, parser, done);
  finish();
  return {static_cast<int>(parser.get().result_int()), std::string(parser.get()[http::field::content_type]),
          std::move(parser.get().body())};
}

}  // namespace shardlab::monitor
