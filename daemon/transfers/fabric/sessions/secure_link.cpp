#include "daemon/transfers/fabric/sessions/secure_link.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <expected>
#include <format>

#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include "daemon/config/text_file.h"
#include "daemon/transfers/fabric/messages.h"
#include "daemon/transfers/fabric/sessions/sockets.h"

namespace dmaready {
namespace {

constexpr std::size_t kMinSecretLength = 16;
constexpr std::size_t kMaxSecretLength = 4096;
constexpr std::size_t kMaxHeadLength = 2048;

std::unexpected<Error> make_rejection(std::string why) {
  return std::unexpected(Error{std::move(why), EACCES});
}

}  // namespace

class FabricKey {
 public:
  explicit FabricKey(const std::string& secret) : context_(::SSL_CTX_new(::TLS_method()), ::SSL_CTX_free) {
    const std::string salted = "dmaready fabric " + secret;
    ::SHA256(reinterpret_cast<const unsigned char*>(salted.data()), salted.size(), key_.data());
    SSL_CTX* const context = context_.get();
    if (context == nullptr) throw std::bad_alloc();
    SSL_CTX_set_app_data(context, this);
    SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
    ::SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256");
    ::SSL_CTX_set_num_tickets(context, 0);
    ::SSL_CTX_set_psk_server_callback(context, [](SSL* tls, const char* /*identity*/, unsigned char* key,
                                                  unsigned room) { return copy_key(tls, key, room); });
    ::SSL_CTX_set_psk_client_callback(context, [](SSL* tls, const char* /*hint*/, char* identity,
                                                  unsigned identity_room, unsigned char* key, unsigned room) {
      identity[kFabricProtocol.copy(identity, identity_room - 1)] = '\0';
      return copy_key(tls, key, room);
    });
  }
  FabricKey(const FabricKey&) = delete;
  FabricKey& operator=(const FabricKey&) = delete;

  SSL_CTX* get_context() const { return context_.get(); }

 private:
  static unsigned copy_key(SSL* tls, unsigned char* key, unsigned room) {
    const auto& own = static_cast<const FabricKey*>(SSL_CTX_get_app_data(::SSL_get_SSL_CTX(tls)))->key_;
    if (room < own.size()) return 0;
    std::ranges::copy(own, key);
    return own.size();
  }

  std::array<unsigned char, SHA256_DIGEST_LENGTH> key_{};
  std::unique_ptr<SSL_CTX, decltype(&::SSL_CTX_free)> context_;
};

Result<std::shared_ptr<const FabricKey>> read_fabric_key(const std::string& file) {
  const auto secret = read_token_file(file, kMaxSecretLength);
  DMAREADY_TRY(secret);
  if (secret->size() < kMinSecretLength)
    return make_error("{} holds fewer than {} characters; make a secret with: openssl rand -hex 32", file,
                      kMinSecretLength);
  return std::make_shared<const FabricKey>(*secret);
}

namespace {

class TlsLink final : public SecureLink {
 public:
  static Result<std::unique_ptr<SecureLink>> create_over_socket(const FabricKey& key, Descriptor socket,
                                                                int (*handshake)(SSL*),
                                                                const std::stop_token& stop) {
    auto link = std::make_unique<TlsLink>(key, std::move(socket));
    if (!link->tls_ || ::SSL_set_fd(link->tls_.get(), link->get_descriptor()) != 1)
      return make_error("out of memory");
    DMAREADY_TRY(link->retry_until_deadline(handshake, BootClock::now() + kShutdownTimeout, stop));
    return link;
  }

  TlsLink(const FabricKey& key, Descriptor socket)
      : socket_(std::move(socket)), tls_(::SSL_new(key.get_context()), ::SSL_free) {}

  int get_descriptor() const override { return socket_.get(); }

  Result<> send(std::string_view line) override {
    const std::string whole = std::string(line) + '\n';
    const auto write = [&whole](SSL* tls) {
      return ::SSL_write(tls, whole.data(), static_cast<int>(whole.size()));
    };
    // Only a peer that has stopped reading can fill the socket's buffer.
    return retry_until_deadline(write, BootClock::now() + Seconds(0.1), {});
  }

  Result<std::optional<std::string>> receive() override {
    while (true) {
      const auto end = unread_.find('\n');
      if (std::min(end, unread_.size()) > kMaxLineLength)
        return make_error("the peer sent a line that is too long");
      if (end != std::string::npos) {
        std::string line = unread_.substr(0, end);
        unread_.erase(0, end + 1);
        return line;
      }
      std::array<char, 4096> piece{};
      ::ERR_clear_error();
      const int count = ::SSL_read(tls_.get(), piece.data(), piece.size());
      if (count <= 0)
        return get_required_event(count).transform(
            [](short /*event*/) { return std::optional<std::string>(); });
      unread_.append(piece.data(), count);
    }
  }

  Result<std::string> await_line(const std::stop_token& stop) override {
    for (const Uptime deadline = BootClock::now() + kShutdownTimeout;;) {
      auto line = receive();
      DMAREADY_TRY(line);
      if (auto& whole = *line) return std::move(*whole);
      DMAREADY_TRY(await_socket(socket_, POLLIN, deadline, stop));
    }
  }

 private:
  Result<short> get_required_event(int returned) const {
    const int error = ::SSL_get_error(tls_.get(), returned);
    if (error == SSL_ERROR_WANT_READ) return POLLIN;
    if (error == SSL_ERROR_WANT_WRITE) return POLLOUT;
    const bool cut =
        error != SSL_ERROR_SSL || ERR_GET_REASON(::ERR_peek_error()) == SSL_R_UNEXPECTED_EOF_WHILE_READING;
    if (cut || ::SSL_is_init_finished(tls_.get()) == 1) return make_error("the connection was closed");
    return make_rejection("its fabric secret is not ours");
  }

  Result<> retry_until_deadline(const auto& operation, Uptime deadline, const std::stop_token& stop) {
    while (true) {
      ::ERR_clear_error();
      const int returned = operation(tls_.get());
      if (returned > 0) return {};
      const auto event = get_required_event(returned);
      DMAREADY_TRY(event);
      DMAREADY_TRY(await_socket(socket_, *event, deadline, stop));
    }
  }

  Descriptor socket_;
  std::unique_ptr<SSL, decltype(&::SSL_free)> tls_;
  std::string unread_;
};

// The server says nothing more until we do, so nothing of the handshake can be read by mistake.
Result<> upgrade(const Descriptor& socket, const PeerAddress& peer, const std::stop_token& stop) {
  const auto request =
      std::format("GET /v1/meet HTTP/1.1\r\nHost: {}\r\nConnection: Upgrade\r\nUpgrade: {}\r\n\r\n",
                  peer.to_string(), kFabricProtocol);
  if (::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0)
    return make_system_error("send");
  std::string head;
  for (const Uptime deadline = BootClock::now() + SecureLink::kShutdownTimeout; !head.contains("\r\n\r\n");) {
    DMAREADY_TRY(await_socket(socket, POLLIN, deadline, stop));
    std::array<char, kMaxHeadLength> piece{};
    const auto count = ::recv(socket.get(), piece.data(), piece.size(), 0);
    if (count <= 0 || head.size() > kMaxHeadLength) return make_error("it does not answer as dmaready does");
    head.append(piece.data(), count);
  }
  if (head.starts_with("HTTP/1.1 101 ")) return {};
  if (head.starts_with("HTTP/1.1 403 "))
    return make_rejection("its fabric test is off, since it has no --peers");
  return make_rejection(std::format("it runs another release, which does not speak {}", kFabricProtocol));
}

}  // namespace

Result<std::unique_ptr<SecureLink>> SecureLink::dial(const FabricKey& key, const PeerAddress& peer,
                                                     const std::string& source, const std::stop_token& stop) {
  auto socket = connect_to(peer, source, stop);
  DMAREADY_TRY(socket);
  DMAREADY_TRY(upgrade(*socket, peer, stop));
  const auto connect = [](SSL* tls) {
    // No authority is trusted, so a server cannot get in with a certificate in place of the key.
    ::SSL_set_verify(tls, SSL_VERIFY_PEER, nullptr);
    return ::SSL_connect(tls);
  };
  return TlsLink::create_over_socket(key, std::move(*socket), connect, stop);
}

Result<std::unique_ptr<SecureLink>> SecureLink::accept(const FabricKey& key, Descriptor socket,
                                                       const std::stop_token& stop) {
  return TlsLink::create_over_socket(key, std::move(socket), ::SSL_accept, stop);
}

}  // namespace dmaready
