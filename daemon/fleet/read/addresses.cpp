#include "daemon/fleet/read/addresses.h"

#include <arpa/inet.h>
#include <fcntl.h>

#include <algorithm>
#include <cctype>

#include "core/base/files.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

constexpr std::string_view kDefaultDaemonPort = "9840";
constexpr std::size_t kMaxHostNameLength = 253;
constexpr std::size_t kMaxHostListBytes = 4 << 20;

bool is_ipv6_address(std::string_view host) {
  in6_addr parsed{};
  return ::inet_pton(AF_INET6, std::string(host.substr(0, host.find('%'))).c_str(), &parsed) == 1 &&
         sanitize_text(host) == host;
}

bool is_host_name(std::string_view host) {
  const auto allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
  };
  // The resolver would read a stray number, such as a port on its own, as an IPv4 address.
  return !host.empty() && host.size() <= kMaxHostNameLength && std::ranges::all_of(host, allowed) &&
         !parse_number<std::uint64_t>(host);
}

}  // namespace

Result<TcpServer> parse_daemon_address(std::string_view text) {
  std::string_view host = text;
  if (host.starts_with("https://"))
    return make_error("'{:.80}' asks for TLS, but daemons serve plain HTTP", text);
  if (host.starts_with("http://")) host.remove_prefix(std::string_view("http://").size());
  for (const std::string_view ending : {"/v1/health", "/"}) {
    if (host.ends_with(ending)) host.remove_suffix(ending.size());
  }
  std::string_view port = kDefaultDaemonPort;
  if (const auto colon = host.rfind(':');
      colon != std::string_view::npos && !host.ends_with(']') && !is_ipv6_address(host)) {
    port = host.substr(colon + 1);
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.contains('[')) {
    return make_error(
        "'{:.80}' looks like a range of hosts; expand it first, as scontrol show hostnames does", text);
  }
  const int number = parse_number<std::uint16_t>(port).value_or(0);
  if (number == 0 || !(is_host_name(host) || is_ipv6_address(host)))
    return make_error("'{:.80}' is not an address such as gpu01, 10.0.0.7:9840 or [fd00::7]:9840", text);
  return TcpServer{std::string(host), std::to_string(number)};
}

Result<std::vector<std::string>> read_host_list(const std::string& path) {
  const std::string name = path == "-" ? "standard input" : path;
  const Descriptor file(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return make_system_error(name);
  auto text = read_all(file, name, kMaxHostListBytes);
  DMAREADY_TRY(text);
  if (text->contains('\0')) return make_error("{} is not UTF-8 text", name);
  if (text->starts_with("\xEF\xBB\xBF")) text->erase(0, 3);
  std::ranges::replace(*text, '\r', '\n');
  std::ranges::replace_if(*text, [](char letter) { return letter == '\t' || letter == ','; }, ' ');

  std::vector<std::string> words;
  for (const auto line : split(*text, '\n')) {
    for (const auto word : split(line.substr(0, line.find('#')), ' ')) {
      if (!word.contains('=')) words.emplace_back(word);
    }
  }
  if (words.empty()) return make_error("{} names no host", name);
  return words;
}

}  // namespace dmaready
