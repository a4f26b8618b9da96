#include "daemon/transfers/fabric/sessions/mad_ping.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <format>
#include <future>
#include <ranges>

#include <rdma/ib_user_mad.h>
#include <rdma/rdma_netlink.h>

#include "daemon/transfers/fabric/sessions/sockets.h"
#include "probes/host/host_root.h"
#include "probes/nic/pkeys.h"

namespace dmaready {
namespace {

constexpr Seconds kMadTimeout{1};
constexpr std::uint32_t kMadTries = 2;
constexpr std::uint32_t kMillisecondsForTry = 500;
constexpr std::uint8_t kServicesQueuePair = 1;
constexpr std::uint32_t kServicesKey = 0x80010000;
constexpr std::uint8_t kMadHopLimit = 64;

// A Get in ibping's class. With no ibping there, Linux sends it back as unsupported. It is marked as a
// transfer of one segment (RMPP), since on RoCE over IPv4 the kernel drops every other kind of reply.
struct MadPacket {
  ib_user_mad_hdr route{};
  std::uint8_t base_version = 1;
  std::uint8_t ping_class = 0x32;
  std::uint8_t class_version = 1;
  std::uint8_t get_method = 1;
  std::array<std::uint8_t, 20> transaction_and_attribute{};
  std::uint8_t rmpp_version = 1;
  std::uint8_t rmpp_data_type = 1;
  std::uint8_t active_first_and_last = 7;
  std::uint8_t rmpp_status = 0;
  std::uint32_t segment = htonl(1);
  std::uint32_t payload_bytes = htonl(220);
  std::uint32_t openib_oui = htonl(0x001405);
  std::array<std::uint8_t, 216> data{};
};
static_assert(sizeof(MadPacket) == sizeof(ib_user_mad_hdr) + 256);

bool responds_to_mad(const MadSource& from, const PingTarget& target, const std::stop_token& stop) {
  const Uptime deadline = BootClock::now() + kMadTimeout;
  const Descriptor device(::open(from.device.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  // With no class, it hears only the replies to its own requests.
  ib_user_mad_reg_req agent{.qpn = kServicesQueuePair};
  if (!device || ::ioctl(device.get(), IB_USER_MAD_ENABLE_PKEY) != 0 ||
      ::ioctl(device.get(), IB_USER_MAD_REGISTER_AGENT, &agent) != 0)
    return false;

  // InfiniBand's virtual functions share a LID, so the GID goes along there too.
  MadPacket packet{{.id = agent.id,
                    .timeout_ms = kMillisecondsForTry,
                    .retries = kMadTries - 1,
                    .qpn = htonl(kServicesQueuePair),
                    .qkey = htonl(kServicesKey),
                    .lid = htons(target.lid),
                    .grh_present = 1,
                    .gid_index = from.gid_index,
                    .hop_limit = kMadHopLimit,
                    .traffic_class = from.traffic_class,
                    .pkey_index = from.pkey_index}};
  const bool is_ipv4 = !target.address.contains(':');
  const std::string gid = (is_ipv4 ? "::ffff:" : "") + target.address;
  return ::inet_pton(AF_INET6, gid.c_str(), &packet.route.gid) == 1 &&
         ::write(device.get(), &packet, sizeof packet) > 0 && await_socket(device, POLLIN, deadline, stop) &&
         ::read(device.get(), &packet, sizeof packet) > 0 && packet.route.status == 0;
}

}  // namespace

// The kernel loads the driver of any device that it is asked about. That is how libibverbs gets ib_uverbs.
void request_mad_driver() {
  if (::access("/dev/infiniband", F_OK) != 0) return;  // its devices would be out of reach
  struct Request {
    nlmsghdr header{.nlmsg_len = sizeof(Request),
                    .nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET_CHARDEV),
                    .nlmsg_flags = NLM_F_REQUEST};
    nlattr attribute{.nla_len = sizeof(nlattr) + sizeof(Request::kind),
                     .nla_type = RDMA_NLDEV_ATTR_CHARDEV_TYPE};
    std::array<char, 8> kind{"umad"};
  } const request;
  const Descriptor kernel(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA));
  ::send(kernel.get(), &request, sizeof request, 0);
}

std::optional<MadSource> find_mad_source(const HostRoot& root, const NicPort& port,
                                         const RailAddress& address, const RdmaAddressing& requested) {
  const std::vector<std::string> none;
  for (const std::string& name : root.list("/sys/class/infiniband_mad").value_or(none)) {
    const std::string directory = "/sys/class/infiniband_mad/" + name;
    if (!name.starts_with("umad") || root.read_value(directory + "/ibdev") != port.name ||
        root.read_number<int>(directory + "/port") != port.number)
      continue;
    const auto table = std::format("/sys/class/infiniband/{}/ports/{}/pkeys", port.name, port.number);
    const auto key =
        find_best_partition_key(root.list(table).value_or(none).size(), requested.pkey, [&](int index) {
          return root.read_number<std::uint16_t>(std::format("{}/{}", table, index), 16).value_or(0);
        });
    return MadSource{"/dev/infiniband/" + name, static_cast<std::uint8_t>(address.gid_index),
                     static_cast<std::uint8_t>(requested.traffic_class.value_or(0)),
                     key.value_or(PartitionKey{}).index};
  }
  return std::nullopt;
}

std::set<std::string> ping_by_mad(const MadSource& from, const std::vector<PingTarget>& targets,
                                  const std::stop_token& stop) {
  // On RoCE, a write waits up to a second for the target's MAC address.
  std::vector<std::future<bool>> answers;
  answers.reserve(targets.size());
  for (const PingTarget& target : targets) answers.push_back(std::async(responds_to_mad, from, target, stop));
  std::set<std::string> answered;
  for (auto&& [target, answer] : std::views::zip(targets, answers)) {
    if (answer.get()) answered.insert(target.address);
  }
  return answered;
}

}  // namespace dmaready
