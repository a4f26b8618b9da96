#include "daemon/transfers/fabric/settings.h"

#include <algorithm>
#include <cctype>
#include <format>

namespace dmaready {
namespace {

constexpr std::size_t kMaxNameLength = 63;
constexpr std::size_t kMaxHostLength = 253;

bool is_word(std::string_view text, std::size_t longest, std::string_view marks) {
  return !text.empty() && text.size() <= longest && std::ranges::all_of(text, [marks](unsigned char letter) {
    return std::isalnum(letter) != 0 || marks.contains(static_cast<char>(letter));
  });
}

}  // namespace

Result<PerRail> PerRail::parse(std::string_view text) {
  PerRail parsed;
  for (const std::string_view item : split(text, ',')) {
    const auto equals = item.find('=');
    const std::string rail(equals == std::string_view::npos ? "" : trim(item.substr(0, equals)));
    const std::string value(trim(item.substr(equals + 1)));
    if (!is_word(value, kMaxNameLength, "._-:/") || (rail.empty() && equals != std::string_view::npos)) {
      return make_error("'{}' is not NAME or NIC=NAME, where NAME has up to {} letters, digits and ._-:/",
                        item, kMaxNameLength);
    }
    if (parsed.values_.try_emplace(rail, value).first->second != value)
      return make_error("{} has two names; write NIC=NAME for each rail", rail.empty() ? "every rail" : rail);
  }
  return parsed;
}

std::string PerRail::get_for_port(const NicPort& port) const {
  for (const std::string& key : {std::format("{}:{}", port.name, port.number), port.name,
                                 port.card ? port.card->to_string() : "", std::string()}) {
    if (const auto found = values_.find(key); found != values_.end()) return found->second;
  }
  return {};
}

Result<ListenAddress> parse_peer(std::string_view text) {
  std::string_view host = text;
  std::optional<std::uint16_t> port = 0;
  if (const auto colon = text.rfind(':');
      colon != std::string_view::npos && colon > 0 && (text.find(':') == colon || text[colon - 1] == ']')) {
    host = text.substr(0, colon);
    port = parse_number<std::uint16_t>(text.substr(colon + 1));
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (!port || !is_word(host, kMaxHostLength, "._-:%"))
    return make_error("'{}' is not a peer such as node2, 192.0.2.2:9840 or [2001:db8::2]:9840", text);
  return ListenAddress{std::string(host), *port};
}

Options make_fabric_options(FabricSettings& settings) {
  const Parser<PerRail> per_rail(PerRail::parse, {.list = true});
  return {
      {"peers", "HOST[:PORT],...", "",
       "Other nodes' daemons to test the fabric with; a name may stand for many",
       store(settings.peers, make_list_parser(parse_peer))},
      {"fabric-secret-file", "FILE", "", "Holds the secret that all peers share",
       store(settings.secret_file, make_file_path_parser())},
      {"fabric-interval", "DURATION", "15m", "Time between tests with a peer",
       store(settings.interval, parse_duration)},
      {"fabric-floor-warn", "PERCENT", "90", "Warn under this share of what a rail can carry to a peer",
       store(settings.warn_percent, parse_percent)},
      {"leaf", "[NIC=]NAME,...", "", "The leaf switch of this node, or of each rail",
       store(settings.leaves, per_rail)},
      {"rail-id", "NIC=NAME,...", "",
       "Names that match rails across nodes; by default their subnets or order do",
       store(settings.rail_ids, per_rail)},
  };
}

}  // namespace dmaready
