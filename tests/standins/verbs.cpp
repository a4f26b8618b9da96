// Preloaded, this stands in for libibverbs and its NICs, and refuses what they refuse.

#include <endian.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "tests/standins/soft_nic.h"
#include "tests/standins/standin.h"

#undef ibv_query_port

namespace {

using standin::planted;
using standin::SoftNic;
using standin::SoftQueuePair;
using standin::SoftRegion;

constexpr int kGidTableLength = 16;
constexpr int kMaxReads = 16;
constexpr int kMaxWork = 8192;
constexpr std::uint16_t kLid = 7;
enum PhysicalState : std::uint8_t { kPolling = 2, kDisabled = 3, kLinkUp = 5 };

struct SoftDevice : ibv_device {
  double rate;
};

bool is_infiniband() { return planted("infiniband") != nullptr; }

// Index 3 is the one that routes: RoCE v2 and not link-local.
std::optional<ibv_gid_entry> gid_at(std::uint32_t index) {
  const std::uint32_t entry = index - (planted("gid_holes") != nullptr ? 4 : 0);
  if (entry > (is_infiniband() ? 0 : 3) || planted("no_gid") != nullptr) return std::nullopt;
  ibv_gid_entry gid{.gid = {.raw = {0xfe, 0x80, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 1}},
                    .gid_index = index};
  if (entry >= 2) gid.gid = {.raw = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 192, 0, 2, 1}};
  if (entry >= 2 && planted("ipv6_only") != nullptr) gid.gid = {.raw = {0x20, 0x01, 0x0d, 0xb8, 1}};
  if (!is_infiniband()) gid.gid_type = entry % 2 == 0 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2;
  return gid;
}

bool loops_back(const ibv_ah_attr& path) {
  if (is_infiniband()) return path.dlid == kLid;
  const auto source = gid_at(path.grh.sgid_index);
  return path.is_global == 1 && source && std::memcmp(&source->gid, &path.grh.dgid, sizeof(ibv_gid)) == 0;
}

std::vector<std::uint16_t> partition_keys() {
  const auto* const rule = planted("pkeys");
  std::istringstream list(rule != nullptr ? rule->text("text") : "0xffff");
  std::vector<std::uint16_t> keys;
  for (std::string key; std::getline(list, key, ',');)
    keys.push_back(static_cast<std::uint16_t>(std::stoul(key, nullptr, 16)));
  return keys;
}

// Both ends have the same key, and two limited members cannot talk.
int join_partition(SoftQueuePair& queue, const ibv_qp_attr& attributes) {
  __be16 key = 0;
  if (ibv_query_pkey(queue.context, attributes.port_num, attributes.pkey_index, &key) != 0) return EINVAL;
  if (be16toh(key) <= 0x8000) queue.reach = SoftQueuePair::Reach::nobody;
  return 0;
}

int resolve_path(SoftQueuePair& queue, const ibv_ah_attr& path) {
  if (!loops_back(path)) return EINVAL;
  if (path.is_global != 0 && path.grh.traffic_class != 0)
    standin::note("traffic_class", std::to_string(path.grh.traffic_class));
  const auto* const block = planted("no_loopback", {{"gid", std::to_string(path.grh.sgid_index)}});
  if (block == nullptr) return 0;
  queue.reach = block->number("silent") != 0 ? SoftQueuePair::Reach::nobody_and_never_gives_up
                                             : SoftQueuePair::Reach::nobody;
  return static_cast<int>(block->number("code"));
}

template <class Object>
Object* create(int error, const char* kind, Object object) {
  errno = error;
  if (error != 0) return nullptr;
  standin::count(kind, 1);
  return std::make_unique<Object>(std::move(object)).release();
}

template <class Object>
int destroy(const char* kind, Object* object) {
  standin::count(kind, -1);
  const std::unique_ptr<Object> owner(object);
  return 0;
}

ibv_mr* create_region(ibv_pd* pd, const standin::Target& target, std::size_t length, std::uint64_t iova,
                      unsigned access) {
  SoftNic& nic = SoftNic::of(pd->context);
  const std::uint32_t key = nic.next_number++;
  const ibv_mr region{.context = pd->context, .pd = pd, .length = length, .lkey = key, .rkey = key};
  if ((access & IBV_ACCESS_RELAXED_ORDERING) == 0) standin::note("strict_ordering", target.mode);
  const auto* const limit = planted("largest_region", {{"mode", target.mode}});
  const bool too_large = limit != nullptr && static_cast<double>(length) > limit->number("bytes");
  if (target.error == 0 && std::string_view(target.mode) == "host")
    standin::note("locked", std::to_string(length));
  if (target.error == 0 && !too_large)
    standin::publish(key, standin::WireRegion{target.bytes, iova, length, access});
  if (standin::has_wire())
    standin::note("access", std::to_string(access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)));
  return nic.regions[key] = create(too_large ? ENOMEM : target.error, "memory region",
                                   SoftRegion{region, target, iova, access});
}

int post_send(ibv_qp* qp, ibv_send_wr* request, ibv_send_wr** refused) {
  SoftNic& nic = SoftNic::of(qp->context);
  int error = nic.totals.posted == 0 ? standin::enter("ibv_post_send") : 0;
  for (; request != nullptr && error == 0; request = request->next) {
    *refused = request;
    error = nic.post(*static_cast<SoftQueuePair*>(qp), *request);
  }
  return error;
}

int poll_cq(ibv_cq* cq, int maximum, ibv_wc* completions) {
  return SoftNic::of(cq->context).poll(maximum, completions);
}

}  // namespace

ibv_device** ibv_get_device_list(int* num_devices) {
  static std::deque<SoftDevice> devices;
  errno = standin::enter("ibv_get_device_list");
  if (errno != 0) return nullptr;
  const auto nics = standin::rules_with("nic");
  auto list = std::make_unique<ibv_device*[]>(nics.size() + 1);
  int listed = 0;
  for (const auto* nic : nics) {
    if (planted("nic_absent", {{"name", nic->text("nic")}}) != nullptr) continue;
    SoftDevice& device =
        devices.emplace_back(SoftDevice{{.transport_type = IBV_TRANSPORT_IB}, nic->number("rate")});
    nic->text("nic").copy(device.name, sizeof device.name - 1);
    if (planted("iwarp") != nullptr) device.transport_type = IBV_TRANSPORT_IWARP;
    list[listed++] = &device;
  }
  if (num_devices != nullptr) *num_devices = listed;
  standin::count("device list", 1);
  return list.release();
}

void ibv_free_device_list(ibv_device** list) {
  standin::count("device list", -1);
  const std::unique_ptr<ibv_device*[]> owner(list);
}

ibv_context* ibv_open_device(ibv_device* device) {
  standin::note_opened("nic", device->name);
  SoftNic nic(static_cast<SoftDevice*>(device)->rate);
  nic.device = device;
  nic.ops.post_send = post_send;
  nic.ops.poll_cq = poll_cq;
  return create(standin::enter("ibv_open_device"), "context", std::move(nic));
}

int ibv_close_device(ibv_context* context) {
  const auto& totals = SoftNic::of(context).totals;
  standin::note("posted", std::to_string(totals.posted));
  standin::note("signalled", std::to_string(totals.signalled));
  standin::note("deepest", std::to_string(totals.deepest));
  for (const auto posted : totals.by_pipeline) standin::note("pipeline", std::to_string(posted));
  return destroy("context", &SoftNic::of(context));
}

int ibv_query_device(ibv_context* /*context*/, ibv_device_attr* device_attr) {
  const auto* const vendor = planted("nic_vendor");
  *device_attr = {
      .vendor_id = vendor != nullptr ? static_cast<std::uint32_t>(vendor->number("code")) : 0x14e4,
      .max_qp_wr = kMaxWork,
      .max_qp_rd_atom = kMaxReads,
      .max_qp_init_rd_atom = kMaxReads / 2,
      .phys_port_cnt = 2};
  return standin::enter("ibv_query_device");
}

int ibv_query_port(ibv_context* /*context*/, std::uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  ibv_port_attr& port = *reinterpret_cast<ibv_port_attr*>(port_attr);
  port.state = planted("port_down") != nullptr || planted("port_disabled") != nullptr ? IBV_PORT_DOWN
                                                                                      : IBV_PORT_ACTIVE;
  // Like bnxt_re, whether it was set down or has lost its carrier.
  const bool disabled =
      port.state == IBV_PORT_DOWN && (!is_infiniband() || planted("port_disabled") != nullptr);
  port.phys_state = disabled ? kDisabled : port.state == IBV_PORT_DOWN ? kPolling : kLinkUp;
  port.pkey_tbl_len = static_cast<std::uint16_t>(partition_keys().size());
  port.max_mtu = IBV_MTU_4096;
  port.active_mtu = planted("small_mtu") != nullptr ? IBV_MTU_1024 : IBV_MTU_4096;
  port.gid_tbl_len = kGidTableLength;
  port.max_msg_sz = 64 << 20;
  port.lid = is_infiniband() ? kLid : 0;
  port.link_layer = is_infiniband() ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET;
  return port_num == 1 || port_num == 2 ? standin::enter("ibv_query_port") : EINVAL;
}

int _ibv_query_gid_ex(ibv_context* /*context*/, std::uint32_t /*port_num*/, std::uint32_t gid_index,
                      ibv_gid_entry* entry, std::uint32_t /*flags*/, std::size_t /*entry_size*/) {
  const auto gid = gid_at(gid_index);
  if (!gid) return gid_index < kGidTableLength ? ENODATA : EINVAL;
  *entry = *gid;
  return 0;
}

int ibv_query_pkey(ibv_context* /*context*/, std::uint8_t /*port_num*/, int index, __be16* pkey) {
  const auto keys = partition_keys();
  if (index >= std::ssize(keys)) return -1;
  *pkey = htobe16(keys[index]);
  return 0;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return create(standin::enter("ibv_alloc_pd"), "protection domain", ibv_pd{.context = context});
}

int ibv_dealloc_pd(ibv_pd* pd) {
  const SoftNic& nic = SoftNic::of(pd->context);
  const auto alive = [](const auto& entry) { return entry.second != nullptr; };
  if (std::ranges::any_of(nic.regions, alive) || std::ranges::any_of(nic.queue_pairs, alive)) return EBUSY;
  return destroy("protection domain", pd);
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, std::uint64_t offset, std::size_t length, std::uint64_t iova, int fd,
                          int access) {
  return create_region(pd, standin::attach_dmabuf(fd, offset, length, iova, access), length, iova, access);
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova, unsigned access) {
  return create_region(pd, standin::attach_pointer(addr, length, access), length, iova, access);
}

int ibv_dereg_mr(ibv_mr* mr) {
  SoftNic::of(mr->context).regions.erase(mr->lkey);
  standin::withdraw(mr->lkey);
  return destroy("memory region", static_cast<SoftRegion*>(mr));
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* /*cq_context*/, ibv_comp_channel* /*channel*/,
                      int /*comp_vector*/) {
  return create(standin::enter("ibv_create_cq"), "completion queue", ibv_cq{.context = context, .cqe = cqe});
}

int ibv_destroy_cq(ibv_cq* cq) {
  const auto uses = [cq](const auto& entry) {
    return entry.second != nullptr && entry.second->send_cq == cq;
  };
  if (std::ranges::any_of(SoftNic::of(cq->context).queue_pairs, uses)) return EBUSY;
  return destroy("completion queue", cq);
}

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  SoftNic& nic = SoftNic::of(pd->context);
  int error = standin::enter("ibv_create_qp");
  if (qp_init_attr->cap.max_send_wr > kMaxWork) error = EINVAL;
  if (qp_init_attr->qp_type != IBV_QPT_RC || planted("no_rc") != nullptr) error = EOPNOTSUPP;
  const ibv_qp queue{.context = pd->context, .send_cq = qp_init_attr->send_cq, .qp_num = nic.next_number++};
  SoftQueuePair pair{queue, qp_init_attr->cap.max_send_wr};
  pair.pipeline = nic.queue_pairs_made++ % nic.pipelines;
  return nic.queue_pairs[queue.qp_num] = create(error, "queue pair", pair);
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int /*attr_mask*/) {
  auto& queue = *static_cast<SoftQueuePair*>(qp);
  if (attr->qp_state != queue.state + 1) return EINVAL;
  if (attr->qp_state == IBV_QPS_INIT) {
    if (const int error = join_partition(queue, *attr)) return error;
    queue.access = attr->qp_access_flags;
    queue.faults = standin::own_port_faults();
    standin::publish(queue.qp_num, standin::WireQueuePair{::getpid(), queue.access, queue.faults});
  }
  if (attr->qp_state == IBV_QPS_RTR) {
    if (const int error = standin::enter("ibv_modify_qp")) return error;
    if (const int error = resolve_path(queue, attr->ah_attr)) return error;
    if (attr->max_dest_rd_atomic > kMaxReads) return EINVAL;
    queue.peer = attr->dest_qp_num;
    queue.mtu = 128 << attr->path_mtu;
    SoftNic& nic = SoftNic::of(qp->context);
    if (!nic.queue_pairs.contains(queue.peer)) queue.far = standin::find_queue_pair(queue.peer);
    // Each run of 16 is spread evenly, so that a share of the flows is never none or all.
    if (queue.far) queue.place = static_cast<double>(nic.flows_joined++ * 7 % 16) / 16;
  }
  if (attr->qp_state == IBV_QPS_RTS && attr->max_rd_atomic > kMaxReads / 2) return EINVAL;
  queue.state = attr->qp_state;
  return 0;
}

int ibv_destroy_qp(ibv_qp* qp) {
  auto* const queue = static_cast<SoftQueuePair*>(qp);
  SoftNic::of(qp->context).cancel(*queue);
  SoftNic::of(qp->context).queue_pairs.erase(qp->qp_num);
  standin::withdraw(qp->qp_num);
  return destroy("queue pair", queue);
}
