#include "daemon/http/server.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstring>
#include <format>
#include <list>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <spdlog/spdlog.h>

namespace dmaready {
namespace serving {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Executor = asio::io_context::executor_type;
using Protocol = asio::generic::stream_protocol;
using Socket = asio::basic_stream_socket<Protocol, Executor>;
using Acceptor = asio::basic_socket_acceptor<Protocol, Executor>;
using Clock = std::chrono::steady_clock;
using Coroutine = asio::awaitable<void, Executor>;

auto redirect_error_to(error_code& error) {
  return asio::redirect_error(asio::use_awaitable_t<Executor>(), error);
}

Coroutine sleep(Clock::duration length) {
  asio::steady_timer timer(co_await asio::this_coro::executor, length);
  error_code ignored;
  co_await timer.async_wait(redirect_error_to(ignored));
}

// Only the head goes through Beast: two plain buffers are written faster than its sequence of many.
std::string format_response_header(const HttpReply& reply, bool keep_alive) {
  http::fields fields;
  fields.insert(http::field::content_type, reply.type);
  fields.insert(http::field::content_length, std::to_string(reply.body.size()));
  fields.insert(http::field::connection, keep_alive ? "keep-alive" : "close");
  fields.insert(http::field::cache_control, "no-store");
  fields.insert("X-Content-Type-Options", "nosniff");
  if (!reply.header_name.empty()) fields.insert(reply.header_name, reply.header_value);
  return boost::beast::buffers_to_string(http::fields::writer(fields, 11, reply.status).get());
}

HttpReply make_error_reply(error_code error) {
  if (error == http::error::header_limit || error == http::error::buffer_overflow) {
    return Routes::make_refusal(431,
                                std::format("the header is larger than {}", format_bytes(kMaxHeaderBytes)));
  }
  if (error == http::error::body_limit) {
    return Routes::make_refusal(413, std::format("the body is larger than {}", format_bytes(kMaxBodyBytes)));
  }
  return Routes::make_refusal(400, "this is not HTTP: " + error.message());
}

bool is_from_loopback(const Socket& socket) {
  error_code error;
  const Protocol::endpoint remote = socket.remote_endpoint(error);
  asio::ip::tcp::endpoint client;
  if (error || remote.size() > client.capacity()) return false;
  std::memcpy(client.data(), remote.data(), remote.size());
  const asio::ip::address address = client.address();
  if (address.is_v4() || !address.to_v6().is_v4_mapped()) return address.is_loopback();
  return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).is_loopback();
}

// A proxy on this node speaks for a client that may be anywhere.
Origin get_origin(const http::fields& fields, Origin of_connection) {
  const bool relayed = fields.count(http::field::forwarded) + fields.count("X-Forwarded-For") > 0;
  return relayed && of_connection == Origin::loopback ? Origin::network : of_connection;
}

// One listening socket and its connections.
class Listener {
 public:
  Listener(const Executor& executor, Origin origin)
      : acceptor_(executor), needs_publish_(executor, Clock::time_point::max()), origin_(origin) {}

  Acceptor& get_acceptor() { return acceptor_; }

  Coroutine accept(const Routes& routes) {
    while (true) {
      error_code error;
      Socket socket(acceptor_.get_executor());
      co_await acceptor_.async_accept(socket, redirect_error_to(error));
      if (error || open_ >= kMaxConnections) drop_least_active();
      if (error) {
        co_await sleep(std::chrono::milliseconds(10));  // out of descriptors, most likely
      } else {
        start_connection(routes, std::move(socket));
      }
    }
  }

  void wake_waiting() { needs_publish_.cancel(); }

  // One timer for all connections costs less than one for each request.
  void drop_silent() {
    for (Connection& connection : connections_) {
      if (!connection.waiting && Clock::now() - connection.heard > kMaxSilence) drop(connection);
    }
  }

 private:
  struct Connection {
    Socket socket;
    Clock::time_point heard;  // when its last whole request came
    bool waiting = false;     // for a retest
  };
  using Connections = std::list<Connection>;  // the longest silent first

  void start_connection(const Routes& routes, Socket socket) {
    ++open_;
    const auto connection = connections_.insert(connections_.end(), {std::move(socket), Clock::now()});
    asio::co_spawn(acceptor_.get_executor(), serve_connection(routes, connection),
                   [this, connection](const std::exception_ptr&) {
                     drop(*connection);
                     connections_.erase(connection);
                   });
  }

  void drop(Connection& connection) {
    if (!connection.socket.is_open()) return;
    error_code ignored;
    std::ignore = connection.socket.close(ignored);
    --open_;
  }

  void drop_least_active() {
    for (const bool even_waiting : {false, true}) {
      for (Connection& connection : connections_) {
        if (connection.socket.is_open() && (even_waiting || !connection.waiting)) return drop(connection);
      }
    }
  }

  void record_activity(Connections::iterator connection) {
    connection->heard = Clock::now();
    connections_.splice(connections_.end(), connections_, connection);
  }

  Coroutine serve_connection(const Routes& routes, Connections::iterator connection) {
    Socket& socket = connection->socket;
    boost::beast::flat_buffer buffer(kMaxHeaderBytes + kMaxBodyBytes);
    error_code error;
    const bool is_tcp = origin_ == Origin::network;
    if (is_tcp) std::ignore = socket.set_option(asio::ip::tcp::no_delay(true), error);
    const Origin origin = is_tcp && is_from_loopback(socket) ? Origin::loopback : origin_;
    for (bool keep_alive = true; keep_alive;) {
      http::request_parser<http::string_body> parser;
      parser.header_limit(kMaxHeaderBytes);
      parser.body_limit(kMaxBodyBytes);
      co_await http::async_read(socket, buffer, parser, redirect_error_to(error));
      const bool malformed = error.category() == make_error_code(http::error::bad_target).category();
      if (error == http::error::end_of_stream || (error && !malformed)) co_return;
      record_activity(connection);
      // The Kubernetes API server's proxy keeps Authorization for itself.
      if (const std::string relayed(parser.get()["X-Dmaready-Authorization"]); !relayed.empty())
        parser.get().set(http::field::authorization, relayed);

      const auto& request = parser.get();
      keep_alive = !error && request.keep_alive();
      HttpReply reply =
          error ? make_error_reply(error)
                : routes.handle_request({request.method_string(), request.target(),
                                         request[http::field::authorization], request.body(),
                                         get_origin(request, origin), request[http::field::upgrade]});
      if (reply.wait_for) co_await finish(routes, connection, reply);
      const std::string head = format_response_header(reply, keep_alive);
      const std::array<asio::const_buffer, 2> parts = {
          asio::buffer(head),
          asio::buffer(request.method() == http::verb::head ? std::string_view() : reply.body)};
      co_await asio::async_write(socket, parts, redirect_error_to(error));
      if (error) co_return;
      if (malformed) co_await linger(socket);
      if (reply.status != kSwitchingProtocols) continue;
      routes.transfer_socket(Descriptor(::fcntl(socket.native_handle(), F_DUPFD_CLOEXEC, 0)));
      co_return;
    }
  }

  Coroutine finish(const Routes& routes, Connections::iterator connection, HttpReply& reply) {
    connection->waiting = true;
    auto finished = routes.try_finish(reply);
    for (error_code woken; !finished && connection->socket.is_open(); finished = routes.try_finish(reply)) {
      co_await needs_publish_.async_wait(redirect_error_to(woken));
    }
    if (finished) reply = std::move(*finished);
    connection->waiting = false;
    record_activity(connection);
  }

  // Closing with input unread would reset the connection, and the client could miss its refusal.
  static Coroutine linger(Socket& socket) {
    constexpr std::size_t kMaxDiscarded = 16 << 20;
    error_code error;
    std::ignore = socket.shutdown(Socket::shutdown_send, error);
    std::vector<char> discard(kMaxBodyBytes);
    for (std::size_t total = 0; !error && total < kMaxDiscarded;) {
      total += co_await socket.async_read_some(asio::buffer(discard), redirect_error_to(error));
    }
  }

  Acceptor acceptor_;
  asio::steady_timer needs_publish_;  // never expires; cancelling it wakes the requests that wait
  Origin origin_;
  Connections connections_;
  std::size_t open_ = 0;
};

}  // namespace serving

class HttpServer::Loop {
 public:
  Loop() { await_signal(); }

  void await_signal() {
    signals.async_wait([this](serving::error_code, int number) {
      if (number != SIGHUP) return context.stop();
      spdlog::warn("SIGHUP is ignored: settings are read once, so restart the daemon to change them");
      await_signal();
    });
  }

  std::array<serving::Listener*, 3> get_listeners() { return {&tcp, &owner, &readers}; }

  void wake_waiting() {
    for (serving::Listener* listener : get_listeners()) listener->wake_waiting();
  }

  serving::Coroutine close_idle_connections() {
    while (true) {
      co_await serving::sleep(std::chrono::seconds(2));
      for (serving::Listener* listener : get_listeners()) listener->drop_silent();
      wake_waiting();  // those whose connection was dropped end now
    }
  }

  boost::asio::io_context context{1};
  boost::asio::signal_set signals{context, SIGTERM, SIGINT, SIGHUP};
  serving::Listener tcp{context.get_executor(), Origin::network};
  serving::Listener owner{context.get_executor(), Origin::control_socket};
  serving::Listener readers{context.get_executor(), Origin::status_socket};
};

HttpServer::HttpServer() : loop_(std::make_unique<Loop>()) {}
HttpServer::~HttpServer() = default;

Result<std::string> HttpServer::listen(const ListenAddress& address) try {
  using boost::asio::ip::tcp;
  const tcp::endpoint requested =
      *tcp::resolver(loop_->context)
           .resolve(address.host, std::to_string(address.port), tcp::resolver::passive)
           .begin();
  tcp::acceptor acceptor(loop_->context, requested);
  const tcp::endpoint bound = acceptor.local_endpoint();
  loop_->tcp.get_acceptor().assign(bound.protocol(), acceptor.release());
  const std::string host = bound.address().to_string();
  return std::format("{}:{}", bound.address().is_v6() ? "[" + host + "]" : host, bound.port());
} catch (const boost::system::system_error& error) {
  return make_error("cannot listen on {}:{}: {}", address.host, address.port, error.code().message());
}

Result<> HttpServer::listen_locally(const std::filesystem::path& path, Origin socket) try {
  const bool for_owner = socket == Origin::control_socket;
  const serving::Protocol::endpoint endpoint(boost::asio::local::stream_protocol::endpoint(path.native()));
  serving::Acceptor acceptor(loop_->context.get_executor(), endpoint.protocol());
  ::unlink(path.c_str());
  acceptor.bind(endpoint);
  // Nobody can connect before listen(), so the mode is in place in time.
  if (::chmod(path.c_str(), for_owner ? 0600 : 0666) != 0) return make_system_error("chmod");
  acceptor.listen();
  (for_owner ? loop_->owner : loop_->readers).get_acceptor() = std::move(acceptor);
  return {};
} catch (const boost::system::system_error& error) {
  return make_error("{}", error.code().message());
}

void HttpServer::notify() {
  boost::asio::post(loop_->context, [this] { loop_->wake_waiting(); });
}

void HttpServer::run(const Routes& routes) {
  const auto executor = loop_->context.get_executor();
  // A daemon that can no longer accept must end, so that it is started again.
  const auto end_on_exception = [](const std::exception_ptr& thrown) {
    if (thrown) std::rethrow_exception(thrown);
  };
  for (serving::Listener* listener : loop_->get_listeners()) {
    if (listener->get_acceptor().is_open())
      boost::asio::co_spawn(executor, listener->accept(routes), end_on_exception);
  }
  boost::asio::co_spawn(executor, loop_->close_idle_connections(), end_on_exception);
  loop_->context.run();
}

}  // namespace dmaready
