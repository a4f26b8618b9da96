// An Ethernet switch with faults, for tests/rigs/fabric.py.
//
//     fabric_switch NODES DESCRIPTOR...
//
// Each descriptor is a datagram socket to one port of one guest: link 0 of every node, then link 1, and so
// on. Each line on standard input replaces the faults, and is answered with an empty line once they hold.

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

namespace {

using Frame = std::span<std::uint8_t>;

constexpr std::size_t kEthernetBytes = 14, kUdpBytes = 8, kTransportBytes = 12, kIcrcBytes = 4;
constexpr std::size_t kMaxExtensionBytes = 20;  // of a packet that can carry data
constexpr unsigned kRocePort = 4791, kReadRequest = 0x0c, kLastReadResponse = 0x10;

unsigned big_endian(Frame bytes) {
  unsigned value = 0;
  for (const std::uint8_t byte : bytes) value = value << 8 | byte;
  return value;
}

struct RocePacket {
  unsigned opcode;
  unsigned queue_pair;
  bool has_data;
};

std::optional<RocePacket> as_roce(Frame frame) {
  const unsigned type = big_endian(frame.subspan(12, 2));
  const bool is_ipv6 = type == 0x86dd;
  const std::size_t udp = kEthernetBytes + (is_ipv6 ? 40 : 20);
  const std::size_t transport = udp + kUdpBytes;
  if ((type != 0x0800 && !is_ipv6) || frame.size() < transport + kTransportBytes) return {};
  if (frame[kEthernetBytes + (is_ipv6 ? 6 : 9)] != 17) return {};
  if (big_endian(frame.subspan(udp + 2, 2)) != kRocePort) return {};
  const unsigned opcode = frame[transport];
  const bool is_long = frame.size() > transport + kTransportBytes + kMaxExtensionBytes + kIcrcBytes;
  return RocePacket{.opcode = opcode,
                    .queue_pair = big_endian(frame.subspan(transport + 5, 3)),
                    .has_data = is_long && opcode <= kLastReadResponse && opcode != kReadRequest};
}

// A CRC is linear, so the ICRC changes by the CRC of the change: one bit, in the last word before it.
void flip_a_bit(Frame frame) {
  std::uint32_t change = 1;
  for (int bit = 0; bit < 32; ++bit) change = change >> 1 ^ ((change & 1) != 0 ? 0xedb88320 : 0);
  frame[frame.size() - kIcrcBytes - 4] ^= 1;
  for (std::uint8_t& byte : frame.last(kIcrcBytes)) {
    byte ^= static_cast<std::uint8_t>(change);
    change >>= 8;
  }
}

struct Path {
  std::size_t link, source, target;
};

struct Fault {
  bool corrupts = false;
  unsigned links = 0, ends = 0;  // bit masks; a frame's path must hold every one of `ends`
  std::size_t longer_than = 0;
  double share = 1, flows = 1;

  bool strikes(const Path& path, Frame frame) {
    const unsigned nodes = 1U << path.source | 1U << path.target;
    if ((links >> path.link & 1) == 0 || (nodes & ends) != ends || frame.size() <= longer_than) return false;
    const auto packet = as_roce(frame);
    if (corrupts && (!packet || !packet->has_data)) return false;
    if (flows < 1 && (!packet || packet->opcode > kReadRequest || !is_spoilt(path, *packet))) return false;
    // Scattered, since retransmission can fall in step with a loss of every Nth frame.
    return static_cast<double>(scramble(++frames)) < share * 0x1p32;
  }

  // Flows are spoilt in turn as they appear, so that even a few of them show the exact share.
  bool is_spoilt(const Path& path, const RocePacket& packet) {
    auto& observed = queue_pairs[{path.link, path.source, path.target}];
    const auto before = static_cast<double>(observed.size());
    return observed
        .try_emplace(packet.queue_pair, std::floor((before + 1) * flows) > std::floor(before * flows))
        .first->second;
  }

  static std::uint32_t scramble(std::uint32_t value) {
    for (int round = 0; round < 3; ++round) value = (value ^ value >> 16) * 0x45d9f3b;
    return value;
  }

  std::uint32_t frames = 0;
  std::map<std::tuple<std::size_t, std::size_t, std::size_t>, std::map<unsigned, bool>> queue_pairs;
};

class Switch {
 public:
  Switch(std::size_t nodes, std::vector<int> ports) : nodes_(nodes), ports_(std::move(ports)) {}

  void set_faults(const std::string& line) {
    const std::scoped_lock lock(mutex_);
    faults_.clear();
    std::istringstream words(line);
    for (Fault fault; words >> fault.corrupts >> fault.links >> fault.ends >> fault.longer_than >>
                      fault.share >> fault.flows;) {
      faults_.push_back(fault);
    }
  }

  // Sending waits for a slow node, which makes the fabric lossless. With a thread to a port, only its senders
  // wait.
  void serve(std::size_t port) {
    const std::size_t link = port / nodes_;
    const std::size_t source = port % nodes_;
    std::array<std::uint8_t, 1 << 16> buffer{};
    for (ssize_t size = 0; (size = ::recv(ports_[port], buffer.data(), buffer.size(), 0)) >= 0;) {
      const Frame frame(buffer.data(), static_cast<std::size_t>(size));
      if (frame.size() < kEthernetBytes) continue;
      for (std::size_t target = 0; target < nodes_; ++target) {
        // A MAC address ends in its node's number, so there is nothing to learn.
        const bool is_addressed = (frame[0] & 1) != 0 || frame[5] == target + 1;
        if (is_addressed && target != source && passes({link, source, target}, frame))
          ::send(ports_[(link * nodes_) + target], frame.data(), frame.size(), MSG_NOSIGNAL);
      }
    }
  }

 private:
  bool passes(const Path& path, Frame frame) {
    const std::scoped_lock lock(mutex_);
    const auto any = [&](bool corrupts) {
      return std::ranges::any_of(
          faults_, [&](Fault& fault) { return fault.corrupts == corrupts && fault.strikes(path, frame); });
    };
    if (any(true)) flip_a_bit(frame);
    return !any(false);
  }

  std::size_t nodes_;
  std::vector<int> ports_;
  std::mutex mutex_;
  std::vector<Fault> faults_;
};

}  // namespace

int main(int argc, char** argv) {
  std::vector<int> ports;
  for (int index = 2; index < argc; ++index) ports.push_back(std::stoi(argv[index]));
  Switch network(std::stoul(argv[1]), ports);
  for (std::size_t port = 0; port < ports.size(); ++port)
    std::thread(&Switch::serve, &network, port).detach();
  for (std::string line; std::getline(std::cin, line);) {
    network.set_faults(line);
    std::cout << '\n' << std::flush;
  }
  std::_Exit(0);
}
