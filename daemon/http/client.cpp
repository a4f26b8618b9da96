#include "daemon/http/client.h"

#include <fcntl.h>

#include <functional>
#include <vector>

#include <boost/asio/connect.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "core/base/files.h"

namespace dmaready {

namespace asio = boost::asio;
namespace http = boost::beast::http;

// One connection. Discard it after any error.
class HttpClient::Connection {
 public:
  Result<HttpResponse> exchange(const Server& server, const HttpCall& call, const std::stop_token& stop) {
    timeout_ = call.timeout;
    stop_ = stop;
    if (!socket_.is_open()) DMAREADY_TRY(std::visit([this](const auto& kind) { return open(kind); }, server));

    http::request<http::string_body> request(http::string_to_verb(call.method), call.target, 11, call.body);
    request.set(http::field::host, host_);
    request.set(http::field::accept, "application/json");
    request.set(http::field::user_agent, "dmaready");
    if (!call.bearer_token.empty()) request.set(http::field::authorization, "Bearer " + call.bearer_token);
    if (!call.content_type.empty()) request.set(http::field::content_type, call.content_type);
    request.prepare_payload();
    return tls_ ? exchange_on(*tls_, request) : exchange_on(socket_, request);
  }

 private:
  using Protocol = asio::generic::stream_protocol;
  using Endpoints = std::vector<Protocol::endpoint>;
  static constexpr std::size_t kMaxResponseBytes = 64 << 20;
  static constexpr std::size_t kMaxCaFileBytes = 1 << 20;

  struct Done {
    boost::system::error_code* outcome;
    void operator()(boost::system::error_code error, auto&&... /*rest*/) const { *outcome = error; }
  };

  Result<> open(const UnixServer& server) {
    return connect({asio::local::stream_protocol::endpoint(server.path)});
  }

  Result<> open(const TcpServer& server) {
    host_ = server.get_authority();
    Endpoints endpoints;
    DMAREADY_TRY(run_step("resolve", [&](Done done) {
      resolver_.async_resolve(server.host, server.port, [&endpoints, done](auto error, const auto& found) {
        for (const auto& entry : found) endpoints.emplace_back(entry.endpoint());
        done(error);
      });
    }));
    DMAREADY_TRY(connect(endpoints));
    socket_.set_option(asio::ip::tcp::no_delay(true));
    return server.ca_file ? start_tls(server.host, *server.ca_file) : Result<>();
  }

  Result<> connect(const Endpoints& endpoints) {
    DMAREADY_TRY(run_step("connect", [&](Done done) { asio::async_connect(socket_, endpoints, done); }));
    ::fcntl(socket_.native_handle(), F_SETFD, FD_CLOEXEC);  // Asio lets workers inherit it
    return {};
  }

  Result<> start_tls(const std::string& host, const std::filesystem::path& ca_file) {
    const auto authorities = read_file(ca_file, kMaxCaFileBytes);
    DMAREADY_TRY(authorities);
    asio::ssl::context context(asio::ssl::context::tls_client);
    SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
    boost::system::error_code error;
    std::ignore = context.add_certificate_authority(asio::buffer(*authorities), error);
    if (error) return make_error("{}: {}", ca_file.native(), error.message());

    tls_.emplace(socket_, context);
    asio::ip::make_address(host, error);
    if (error) SSL_set_tlsext_host_name(tls_->native_handle(), host.c_str());  // it takes only a name
    tls_->set_verify_mode(asio::ssl::verify_peer);
    tls_->set_verify_callback(asio::ssl::host_name_verification(host));
    return run_step("TLS handshake",
                    [&](Done done) { tls_->async_handshake(asio::ssl::stream_base::client, done); });
  }

  Result<HttpResponse> exchange_on(auto& stream, const http::request<http::string_body>& request) {
    DMAREADY_TRY(run_step("send", [&](Done done) { http::async_write(stream, request, done); }));
    http::response_parser<http::string_body> parser;
    parser.body_limit(kMaxResponseBytes);
    DMAREADY_TRY(run_step("receive", [&](Done done) { http::async_read(stream, buffer_, parser, done); }));
    return HttpResponse{parser.get().result_int(), std::move(parser.get().body()),
                        std::string(parser.get()[http::field::retry_after])};
  }

  // Runs one asynchronous operation to its end.
  Result<> run_step(std::string_view name, const std::function<void(Done)>& start) {
    const auto abandon = [this] {
      resolver_.cancel();
      socket_.close();
    };
    boost::system::error_code outcome;
    start(Done{&outcome});
    const std::stop_callback on_stop(stop_, [&] { asio::post(io_, abandon); });
    io_.restart();
    timeout_ ? io_.run_for(*timeout_) : io_.run();
    if (!io_.stopped()) {
      abandon();
      io_.run();
      return make_system_error(name, ETIMEDOUT);
    }
    if (outcome) return make_error("{}: {}", name, outcome.message());
    return {};
  }

  std::optional<std::chrono::seconds> timeout_;
  std::stop_token stop_;
  std::string host_ = "localhost";
  asio::io_context io_;
  asio::ip::tcp::resolver resolver_{io_};
  Protocol::socket socket_{io_};
  std::optional<asio::ssl::stream<Protocol::socket&>> tls_;
  boost::beast::flat_buffer buffer_;
};

std::string TcpServer::get_authority() const {
  return (!host.contains(':') ? host : "[" + host + "]") + ":" + port;
}

HttpClient::HttpClient(Server server) : server_(std::move(server)) {}
HttpClient::HttpClient(HttpClient&&) noexcept = default;
HttpClient::~HttpClient() = default;

Result<HttpResponse> HttpClient::send(const HttpCall& call, const std::stop_token& stop) {
  // The server may have closed a connection that was kept, so that one gets a second try.
  const bool kept = connection_ != nullptr;
  auto response = try_request(call, stop);
  if (!response && kept && !stop.stop_requested()) response = try_request(call, stop);
  return response;
}

Result<HttpResponse> HttpClient::try_request(const HttpCall& call, const std::stop_token& stop) {
  Result<HttpResponse> response;
  try {
    if (!connection_) connection_ = std::make_unique<Connection>();
    response = connection_->exchange(server_, call, stop);
  } catch (const std::exception& error) {  // Asio throws when descriptors or memory run out
    response = make_error("{}", error.what());
  }
  // Another server behind the same address may be healthy.
  if (!response || response->status >= 500) connection_.reset();
  return response;
}

}  // namespace dmaready
