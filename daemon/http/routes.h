#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/http/daemon_control.h"
#include "daemon/http/target.h"

namespace dmaready {

inline constexpr unsigned kSwitchingProtocols = 101;

// How a request reached us.
enum class Origin { network, loopback, status_socket, control_socket };

struct HttpRequest {
  std::string_view method;
  std::string_view target;
  std::string_view authorization;
  std::string_view body;
  Origin origin = Origin::network;
  std::string_view upgrade;
};

struct HttpReply {
  unsigned status = 200;
  std::string_view type;
  std::string_view body;
  std::shared_ptr<const void> owner;  // of the body
  std::string_view header_name;       // one more header, if the reply needs it
  std::string_view header_value;
  // If set, the reply is the report of the first publication for which this is true.
  std::function<bool(const Publication&)> wait_for;
};

// The paths and what they answer, with no I/O. docs/openapi.yaml describes them.
class Routes {
 public:
  // An empty token forbids control over TCP.
  Routes(DaemonControl& daemon, std::string token, std::function<bool()> publish_failing)
      : daemon_(daemon), token_(std::move(token)), publish_failing_(std::move(publish_failing)) {}

  HttpReply handle_request(const HttpRequest& request) const;

  // The reply that `wait_for` stands for; nothing until its time has come.
  std::optional<HttpReply> try_finish(const HttpReply& waiting) const;

  // Takes the connection after a reply of kSwitchingProtocols.
  void transfer_socket(Descriptor socket) const { daemon_.accept_peer(std::move(socket)); }

  static HttpReply make_refusal(unsigned status, std::string_view why);

 private:
  // The latest, with job names only for a request that may know them.
  std::shared_ptr<const Publication> select_publication(const HttpRequest& request) const;
  std::optional<HttpReply> read(const HttpTarget& target, const HttpRequest& request) const;
  HttpReply handle_peer_upgrade(const HttpRequest& request) const;
  HttpReply handle_control_request(const HttpTarget& target, const HttpRequest& request) const;
  // The orders. Each takes the values of its parameters, which are empty if they were not given.
  using Values = std::array<std::string_view, 2>;
  HttpReply retest(Values wait_and_peer) const;
  HttpReply pause(Values length) const;
  HttpReply resume(Values /*none*/) const;
  HttpReply add_corruption(Values body) const;
  HttpReply forget(Values /*none*/) const;

  DaemonControl& daemon_;
  std::string token_;
  std::function<bool()> publish_failing_;
};

}  // namespace dmaready
