#include "daemon/fleet/read/fetch.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <expected>
#include <format>
#include <list>
#include <numeric>
#include <thread>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

#include "core/base/text.h"

namespace dmaready::fetching {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Protocol = asio::generic::stream_protocol;
using Endpoints = Result<std::vector<Protocol::endpoint>>;
using Coroutine = asio::awaitable<void>;

// Nearly every report fits the first size. The others are asked for again, a few at a time, so that the
// replies in hand never pass 100 MiB.
constexpr std::size_t kUsualReply = 256 << 10;
constexpr std::size_t kMaxReplyBytes = 4 << 20;
constexpr std::size_t kMaxUsualAtOnce = 384;
constexpr std::size_t kMaxLargeAtOnce = 12;
constexpr std::size_t kReadBuffer = 16 << 10;
constexpr std::size_t kResolverThreads = 32;
constexpr std::chrono::milliseconds kTick{100};

auto redirect_error_to(error_code& error) { return asio::redirect_error(asio::use_awaitable, error); }

void rethrow(const std::exception_ptr& error) {
  if (error) std::rethrow_exception(error);
}

// The rest is left for the resolver and for whatever we inherited.
std::size_t count_usable_descriptors() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::max<std::size_t>(limit.rlim_cur / 2, 1);
}

Endpoints resolve(asio::io_context& io, const HttpClient::Server& server) {
  std::vector<Protocol::endpoint> endpoints;
  if (const auto* tcp = std::get_if<TcpServer>(&server)) {
    error_code error;
    for (const auto& entry : asio::ip::tcp::resolver(io).resolve(tcp->host, tcp->port, {}, error))
      endpoints.emplace_back(entry.endpoint());
    if (error) return make_error("cannot resolve the name: {}", error.message());
  } else {
    endpoints.emplace_back(asio::local::stream_protocol::endpoint(std::get<UnixServer>(server).path));
  }
  return endpoints;
}

// Asio resolves on one thread, where one slow name would hold up all the others.
std::vector<Endpoints> resolve_all(asio::io_context& io, const std::vector<DaemonRoute>& routes) {
  std::vector<Endpoints> found(routes.size());
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> threads(std::min({routes.size(), kResolverThreads, count_usable_descriptors()}));
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      for (std::size_t at = next++; at < routes.size(); at = next++)
        found[at] = resolve(io, routes[at].server);
    });
  }
  threads.clear();
  return found;
}

std::string format_request(const DaemonRoute& route, bool retest, const std::string& token) {
  const auto* tcp = std::get_if<TcpServer>(&route.server);
  const std::string headers = std::format("Host: {}\r\nUser-Agent: dmaready\r\nConnection: close\r\n",
                                          tcp != nullptr ? tcp->get_authority() : "localhost");
  if (!retest) return std::format("GET {}/v1/health HTTP/1.1\r\n{}\r\n", route.prefix, headers);
  // The API server takes Authorization for itself.
  return std::format("POST {}/v1/retest?wait=true HTTP/1.1\r\n{}{}: Bearer {}\r\nContent-Length: 0\r\n\r\n",
                     route.prefix, headers, route.is_proxied() ? "X-Dmaready-Authorization" : "Authorization",
                     token);
}

class Fetcher {
 public:
  Fetcher(const std::vector<DaemonRoute>& routes, const FetchPlan& plan, const FetchListener& done,
          const std::function<void()>& tick)
      : routes_(routes), plan_(plan), done_(done), tick_(tick), began_(routes.size()) {}

  void run() {
    endpoints_ = resolve_all(io_, routes_);
    queue_.resize(routes_.size());
    std::iota(queue_.begin(), queue_.end(), 0);
    run_queue(kMaxUsualAtOnce);
    queue_ = std::exchange(large_, {});
    is_second_pass_ = true;
    run_queue(kMaxLargeAtOnce);
  }

 private:
  // One request at a time.
  struct Lane {
    Protocol::socket socket;
    Uptime deadline;
    Seconds allowed{};
    bool timed_out = false;
  };

  // Time spent on other replies does not count against a daemon.
  Uptime get_idle_time() const { return BootClock::now() - listening_; }

  void set_deadline(Lane& lane, Seconds time) const {
    lane.deadline = get_idle_time() + time;
    lane.allowed = time;
    lane.timed_out = false;
  }

  void run_queue(std::size_t maximum) {
    next_ = 0;
    const std::size_t lanes = std::min({maximum, plan_.at_once, queue_.size(), count_usable_descriptors()});
    if (lanes == 0) return;
    for (std::size_t count = 0; count < lanes; ++count)
      asio::co_spawn(io_, run_lane(lanes_.insert(lanes_.end(), Lane{Protocol::socket(io_)})), rethrow);
    asio::co_spawn(io_, enforce_deadlines(), rethrow);
    io_.restart();
    io_.run();
  }

  Coroutine enforce_deadlines() {
    while (!lanes_.empty()) {
      error_code ignored;
      timer_.expires_after(kTick);
      co_await timer_.async_wait(redirect_error_to(ignored));
      const Uptime now = get_idle_time();
      for (Lane& lane : lanes_) {
        if (now < lane.deadline) continue;
        lane.timed_out = true;
        std::ignore = lane.socket.close(ignored);
      }
      tick_();
    }
  }

  Coroutine run_lane(std::list<Lane>::iterator lane) {
    while (next_ < queue_.size()) {
      const std::size_t index = queue_[next_++];
      if (!is_second_pass_) began_[index] = BootClock::now();
      Result<HttpResponse> reply;
      co_await request_report(*lane, index, reply);
      error_code ignored;
      std::ignore = lane->socket.close(ignored);
      if (!reply && reply.error().code == EFBIG) {
        large_.push_back(index);
        continue;
      }
      const Uptime now = BootClock::now();
      done_(index, reply, now - began_[index]);
      listening_ += BootClock::now() - now;
    }
    lanes_.erase(lane);
    if (lanes_.empty()) timer_.cancel();
  }

  Coroutine request_report(Lane& lane, std::size_t index, Result<HttpResponse>& reply) {
    if (!endpoints_[index]) {
      reply = std::unexpected(endpoints_[index].error());
      co_return;
    }
    error_code error;
    for (const auto& endpoint : *endpoints_[index]) {
      std::ignore = lane.socket.close(error);
      set_deadline(lane, plan_.timeout);
      co_await lane.socket.async_connect(endpoint, redirect_error_to(error));
      if (!error) break;
    }

    // A retest whose report was too large has still run.
    const bool retest = plan_.retest && !is_second_pass_;
    const std::string request = format_request(routes_[index], retest, plan_.token);
    http::response_parser<http::string_body> parser;
    parser.body_limit(is_second_pass_ ? kMaxReplyBytes : kUsualReply);
    boost::beast::flat_buffer buffer(kReadBuffer);
    buffer.reserve(kReadBuffer);
    if (!error && retest) set_deadline(lane, plan_.retest_timeout);
    if (!error) co_await asio::async_write(lane.socket, asio::buffer(request), redirect_error_to(error));
    // The header is read alone, since the parser overlooks a body past its limit that comes with it.
    if (!error) co_await http::async_read_header(lane.socket, buffer, parser, redirect_error_to(error));
    if (!error) co_await http::async_read(lane.socket, buffer, parser, redirect_error_to(error));
    if (error) {
      reply = std::unexpected(describe_error(lane, error));
    } else {
      reply = HttpResponse{parser.get().result_int(), std::move(parser.get().body())};
    }
  }

  Error describe_error(const Lane& lane, const error_code& error) const {
    if (lane.timed_out) return {std::format("no answer in {:g} s", lane.allowed.count()), ETIMEDOUT};
    if (error == http::error::body_limit) {
      return {"the reply is larger than " + format_bytes(kMaxReplyBytes), is_second_pass_ ? EBADMSG : EFBIG};
    }
    if (error == http::error::end_of_stream || error == http::error::partial_message)
      return {"the connection closed before the reply was whole"};
    if (error.category() == make_error_code(http::error::bad_version).category())
      return {"the reply is not HTTP: " + error.message(), EBADMSG};
    return {error.message()};
  }

  const std::vector<DaemonRoute>& routes_;
  const FetchPlan& plan_;
  const FetchListener& done_;
  const std::function<void()>& tick_;

  asio::io_context io_;
  asio::steady_timer timer_{io_};
  std::vector<Endpoints> endpoints_;
  std::vector<Uptime> began_;
  std::vector<std::size_t> queue_;
  std::vector<std::size_t> large_;
  std::size_t next_ = 0;
  bool is_second_pass_ = false;
  std::list<Lane> lanes_;
  Seconds listening_{};
};

}  // namespace
}  // namespace dmaready::fetching

void dmaready::fetch_reports(const std::vector<DaemonRoute>& routes, const FetchPlan& plan,
                             const FetchListener& done, const std::function<void()>& tick) {
  fetching::Fetcher(routes, plan, done, tick).run();
}
