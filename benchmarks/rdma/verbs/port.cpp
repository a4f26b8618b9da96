#include "benchmarks/rdma/verbs/port.h"

#include <algorithm>
#include <bit>
#include <expected>
#include <format>

#include "core/base/result.h"
#include "probes/nic/absent_nic.h"
#include "probes/nic/nics.h"
#include "probes/nic/port_link.h"

namespace dmaready {
namespace {

Attempt<Verbs<ibv_context>> open_nic(const HostRoot& root, const std::string& name) {
  int count = 0;
  const Verbs<ibv_device*> list(ibv_get_device_list(&count));
  const std::span devices(list.get(), list ? count : 0);
  const auto device = std::ranges::find_if(devices, [&](const ibv_device* one) { return one->name == name; });
  if (device == devices.end()) {
    return std::unexpected(explain_absent_nic(root, name));
  }
  if ((*device)->transport_type != IBV_TRANSPORT_IB) {
    return std::unexpected(Problem{Status::unsupported, Reason::rc_unsupported,
                                   std::format("{} is neither InfiniBand nor RoCE", name)});
  }
  Verbs<ibv_context> context(ibv_open_device(*device));
  if (context) return context;
  const int error = errno;
  const bool shut_out = error == EACCES || error == EPERM || error == ENOENT;
  const Reason reason = shut_out ? Reason::device_not_accessible : Reason::provider_mismatch;
  const auto call = std::format("ibv_open_device of {}", name);
  if (error == EIO || error == ENODEV || error == ENXIO || error == ETIMEDOUT || error == EBUSY) {
    Problem dead = make_verbs_problem(Reason::queue_pair_failed, call, error);
    dead.fix = "The NIC does not answer its driver. Read dmesg for firmware and PCIe errors.";
    return std::unexpected(dead);
  }
  return std::unexpected(shut_out ? make_verbs_problem(reason, call, error)
                                  : make_locking_problem(reason, call, error));
}

bool was_set_down(const HostRoot& root, const RdmaJob& job, const ibv_port_attr& link) {
  constexpr std::uint8_t kPhysicallyDisabled = 3;
  if (link.link_layer != IBV_LINK_LAYER_ETHERNET) return link.phys_state == kPhysicallyDisabled;
  // RoCE drivers say Disabled of a dead cable too, so the interface decides.
  const auto nics = find_nics(root).value_or(std::vector<Nic>());
  const auto nic = std::ranges::find(nics, job.nic, &Nic::name);
  return nic != nics.end() && read_port_link(root, *nic, {.number = job.port, .roce = true}).set_down;
}

Problem explain_inactive_port(const HostRoot& root, const RdmaJob& job, const ibv_port_attr& link) {
  const auto port = std::format("port {} of {}", job.port, job.nic);
  if (was_set_down(root, job, link))
    return {Status::skipped, Reason::port_disabled, port + " has been set down"};
  return {Status::fail, Reason::port_down, std::format("{} is {}", port, ibv_port_state_str(link.state))};
}

Attempt<> check_nic_limit(std::string_view flag, std::uint64_t asked, std::uint64_t maximum) {
  // A limit of 0 is one that the provider does not report.
  if (asked <= maximum || maximum == 0) return {};
  return std::unexpected(
      Problem{Status::unsupported, Reason::queue_pair_failed,
              std::format("a {} of {} is above this port's limit of {}", flag, asked, maximum),
              std::format("Pass a smaller --{} to dmaready bench rdma.", flag)});
}

}  // namespace

Attempt<OpenPort> open_port(const HostRoot& root, const RdmaJob& job) {
  auto context = open_nic(root, job.nic);
  DMAREADY_TRY(context);
  OpenPort port{.context = std::move(*context), .number = static_cast<std::uint8_t>(job.port)};
  if (const int error = ibv_query_device(port.context.get(), &port.device)) {
    return std::unexpected(make_verbs_problem(Reason::queue_pair_failed, "ibv_query_device", error));
  }
  ibv_port_attr link{};
  if (const int error = ibv_query_port(port.context.get(), port.number, &link)) {
    return std::unexpected(make_verbs_problem(Reason::queue_pair_failed, "ibv_query_port", error));
  }
  if (link.state != IBV_PORT_ACTIVE) return std::unexpected(explain_inactive_port(root, job, link));

  port.mtu = link.active_mtu;
  DMAREADY_TRY(check_nic_limit("mtu", job.mtu, port.get_mtu_bytes()));
  if (job.mtu != 0) port.mtu = static_cast<ibv_mtu>(std::countr_zero(static_cast<unsigned>(job.mtu / 128)));
  DMAREADY_TRY(check_nic_limit("tx-depth", job.depth, port.device.max_qp_wr));
  for (const auto size : job.sizes) DMAREADY_TRY(check_nic_limit("size", size, link.max_msg_sz));

  const QueriedPort queried{port.context.get(), port.number, link};
  port.roce = link.link_layer == IBV_LINK_LAYER_ETHERNET;
  port.gids = find_usable_gids(queried, job.addressing);
  auto addresses = find_loopback_addresses(queried, port.gids, job.addressing);
  DMAREADY_TRY(addresses);
  port.addresses = std::move(*addresses);
  const auto key = choose_partition_key(queried, job.addressing);
  DMAREADY_TRY(key);
  port.key = *key;
  port.domain.reset(ibv_alloc_pd(port.context.get()));
  if (!port.domain)
    return std::unexpected(make_locking_problem(Reason::queue_pair_failed, "ibv_alloc_pd", errno));
  return port;
}

}  // namespace dmaready
