#include "tests/standins/soft_nic.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <limits>
#include <utility>

#include "tests/standins/standin.h"

namespace standin {
namespace {

constexpr std::chrono::microseconds kLatency{2};
constexpr std::size_t kHugePage = 2 << 20;
constexpr std::size_t kLargeRegion = 64 << 20;
constexpr double kNever = std::numeric_limits<double>::infinity();

bool on_gpu(const SoftRegion& region) { return std::string_view(region.target.mode) != "host"; }

std::byte* reach(const SoftRegion* region, std::uint64_t address, std::size_t bytes, unsigned access) {
  if (region == nullptr || (region->access & access) != access) return nullptr;
  if (address < region->iova || address - region->iova + bytes > region->length) return nullptr;
  return region->target.bytes + (address - region->iova);
}

// Fresh memory is most of what a round costs here. So when the NIC has read one page of a large region and
// turns to write another, the first goes back to the kernel. A worker that still wanted it would see zeros.
void forget_finished_page(SoftRegion& region, std::size_t offset, bool writes) {
  if (!on_gpu(region) || region.length < kLargeRegion || region.length % kHugePage != 0) return;
  const std::size_t page = offset / kHugePage;
  const auto finished = std::exchange(region.page_read_last, writes ? std::nullopt : std::optional(page));
  if (!writes || !finished || finished == page) return;
  std::byte* const start = region.target.bytes + *finished * kHugePage;
  // The first is for shared memory.
  if (::madvise(start, kHugePage, MADV_REMOVE) != 0) ::madvise(start, kHugePage, MADV_DONTNEED);
}

}  // namespace

SoftNic::SoftNic(double bytes_per_second)
    : ibv_context{}, pipelines(planted("two_pipelines") != nullptr ? 2 : 1), rate_(bytes_per_second) {
  // No two processes on a wire have the same numbers.
  if (has_wire()) next_number = static_cast<std::uint32_t>(::getpid() % 8191 + 1) << 11;
}

bool SoftNic::strikes(Victims& victims, std::size_t offset) {
  return victims.chance > 0 && victims.after-- <= 0 && static_cast<double>(offset) >= victims.past &&
         std::bernoulli_distribution(victims.chance)(dice_);
}

SoftNic::Path& SoftNic::path_between(const SoftRegion& from, const SoftRegion& to) {
  const char* const mode = on_gpu(to) ? to.target.mode : from.target.mode;
  const char* direction = on_gpu(from) ? "from_gpu" : "loopback";
  if (on_gpu(to)) direction = "to_gpu";
  return path_for({from.lkey, to.lkey}, mode, direction, (on_gpu(to) ? to : from).target.bytes);
}

SoftNic::Path& SoftNic::path_for(std::pair<std::uint32_t, std::uint32_t> keys, const char* mode,
                                 const char* direction, const std::byte* gpu_bytes) {
  const auto [entry, is_new] = paths_.try_emplace(keys);
  if (!is_new) return entry->second;
  const auto here = [&](const char* fault) {
    return planted(fault, {{"mode", mode}, {"direction", direction}});
  };
  if (here("in_gtt_during_traffic") != nullptr) set_evicted(gpu_bytes, true);
  const Rule* const slow = here("slow");
  const auto victims = [&](const char* fault) {
    const Rule* const rule = here(fault);
    return rule != nullptr
               ? Victims{1 / rule->number("one_in", 1), rule->number("after"), rule->number("past")}
               : Victims{};
  };
  const Rule* const error = here("completion_error");
  const auto status = error != nullptr ? error->number("code", IBV_WC_REM_ACCESS_ERR) : 0;
  return entry->second = {.rate = slow != nullptr ? slow->number("rate") : rate_,
                          .lost = victims("move_nothing"),
                          .corrupted = victims("corrupt"),
                          .messages_until_error = error != nullptr ? error->number("after") : kNever,
                          .error = static_cast<ibv_wc_status>(static_cast<int>(status)),
                          .stalls = here("no_completion") != nullptr};
}

void SoftNic::schedule(WorkerFunction& work, const Path& path, double rate) {
  Time& busy_until = busy_until_[work.queue->pipeline];
  busy_until = std::max<Time>(busy_until, std::chrono::steady_clock::now() + kLatency) +
               Time::duration(static_cast<double>(work.message_bytes * pipelines) / rate);
  work.due = path.stalls ? Time::max() : busy_until;
}

void SoftNic::send_across(WorkerFunction& work, const ibv_send_wr& request, const SoftRegion& local,
                          std::byte* near) {
  const SoftQueuePair& queue = *work.queue;
  const std::size_t bytes = work.message_bytes;
  Path& path = path_for({local.lkey, request.wr.rdma.rkey}, local.target.mode,
                        work.reads ? "from_peer" : "to_peer", local.target.bytes);
  double rate = path.rate;
  for (const PortFaults& faults : {queue.faults, queue.far.value().faults}) {
    if (faults.rate > 0) rate = std::min(rate, faults.rate);
    if (queue.place >= faults.dropped_flows || sent_across_ < faults.after ||
        static_cast<double>(std::min(bytes, queue.mtu)) <= faults.longer_than)
      continue;
    work.status = IBV_WC_RETRY_EXC_ERR;
    if (faults.silent) work.due = Time::max();
    return;
  }
  ++sent_across_;
  if (pending_.empty() && bytes > queue.mtu) count_lost_packets();

  const auto [entry, is_new] = far_regions_.try_emplace(request.wr.rdma.rkey);
  if (is_new) entry->second = find_region(request.wr.rdma.rkey);
  const auto& region = entry->second;
  const std::uint64_t address = request.wr.rdma.remote_addr;
  const unsigned access = work.reads ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
  if (!region || (region->access & queue.far->access & access) == 0 || address < region->iova ||
      address - region->iova + bytes > region->length) {
    work.status = IBV_WC_REM_ACCESS_ERR;
    return;
  }
  std::byte* const far = region->bytes + (address - region->iova);
  if (path.messages_until_error-- <= 0) work.status = path.error;
  work.far_process = queue.far->process;
  work.copy = {work.reads ? near : far, work.reads ? far : near, bytes};
  work.corrupts = strikes(path.corrupted, address - region->iova + bytes / 2);
  if (strikes(path.lost, address - region->iova)) work.copy = {};
  schedule(work, path, rate);
}

int SoftNic::post(SoftQueuePair& queue, const ibv_send_wr& request) {
  const bool reads = request.opcode == IBV_WR_RDMA_READ;
  if (queue.state < IBV_QPS_RTS || request.num_sge != 1) return EINVAL;
  if (!reads && request.opcode != IBV_WR_RDMA_WRITE) return EINVAL;
  if (queue.unreaped == queue.depth) return ENOMEM;
  const bool signalled = (request.send_flags & IBV_SEND_SIGNALED) != 0;
  if (totals.posted++ == 0) note("traffic", "");
  totals.signalled += signalled ? 1 : 0;
  totals.deepest = std::max(totals.deepest, ++queue.unreaped);
  ++totals.by_pipeline[queue.pipeline];
  if (pending_.empty()) repeats_.clear();

  const ibv_sge& piece = *request.sg_list;
  const unsigned remote_access = reads ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
  SoftRegion* const local = regions[piece.lkey];
  SoftRegion* const remote = regions[request.wr.rdma.rkey];
  const SoftQueuePair* const peer = queue_pairs[queue.peer];
  std::byte* const near = reach(local, piece.addr, piece.length, reads ? IBV_ACCESS_LOCAL_WRITE : 0);
  std::byte* const far = reach(remote, request.wr.rdma.remote_addr, piece.length, remote_access);

  WorkerFunction work{.queue = &queue,
                      .id = request.wr_id,
                      .signalled = signalled,
                      .reads = reads,
                      .message_bytes = piece.length};
  if (near == nullptr) {
    work.status = IBV_WC_LOC_PROT_ERR;
  } else if (queue.far) {
    send_across(work, request, *local, near);
  } else if (peer == nullptr || peer->state < IBV_QPS_RTR || peer->peer != queue.qp_num ||
             queue.reach != SoftQueuePair::Reach::peer) {
    work.status = IBV_WC_RETRY_EXC_ERR;
    if (queue.reach == SoftQueuePair::Reach::nobody_and_never_gives_up) work.due = Time::max();
  } else if (far == nullptr || (peer->access & remote_access) == 0) {
    work.status = IBV_WC_REM_ACCESS_ERR;
  } else {
    SoftRegion& from = reads ? *remote : *local;
    SoftRegion& to = reads ? *local : *remote;
    Path& path = path_between(from, to);
    if (path.messages_until_error-- <= 0) work.status = path.error;
    work.copy = {reads ? near : far, reads ? far : near, piece.length};
    const auto offset = static_cast<std::size_t>(on_gpu(from) ? work.copy.from - from.target.bytes
                                                              : work.copy.to - to.target.bytes);
    if (piece.length > 1) forget_finished_page(on_gpu(to) ? to : from, offset, on_gpu(to));
    work.corrupts = strikes(path.corrupted, offset + piece.length / 2);
    if (strikes(path.lost, offset)) work.copy = {};
    work.into_gpu = on_gpu(to);
    schedule(work, path, path.rate);
  }
  // Between processes, a flow that is dropped holds up no other.
  if (!queue.far || work.due != Time::max()) pending_.push_back(work);
  return 0;
}

bool SoftNic::carry_out(const WorkerFunction& work) {
  const auto land = [](const WorkerFunction& landing) {
    const Copy& copy = landing.copy;
    if (landing.far_process == 0) {
      std::memcpy(copy.to, copy.from, copy.bytes);
      if (landing.corrupts) copy.to[copy.bytes / 2] ^= std::byte{0x10};
      return true;
    }
    std::byte* const near = landing.reads ? copy.to : copy.from;
    std::byte* const far = landing.reads ? copy.from : copy.to;
    if (!copy_across(landing.far_process, near, far, copy.bytes, landing.reads)) return false;
    if (!landing.corrupts) return true;
    std::byte spoilt = near[copy.bytes / 2] ^ std::byte{0x10};
    if (landing.reads) near[copy.bytes / 2] = spoilt;
    return landing.reads || copy_across(landing.far_process, &spoilt, far + copy.bytes / 2, 1, false);
  };
  if (work.reads && !work.into_gpu) std::ranges::for_each(std::exchange(posted_, {}), land);
  if (work.copy.bytes == 0) return true;
  // A later message mends a corrupt one, as it would on a real NIC.
  if (work.corrupts) {
    repeats_.erase(work.copy);
  } else if (!repeats_.insert(work.copy).second) {
    return true;
  }
  if (!work.into_gpu) return land(work);
  std::erase_if(posted_, [&](const WorkerFunction& other) { return other.copy.to == work.copy.to; });
  posted_.push_back(work);
  return true;
}

int SoftNic::poll(int maximum, ibv_wc* completions) {
  const Time now = std::chrono::steady_clock::now();
  int found = 0;
  for (; found < maximum && !pending_.empty() && pending_.front().due <= now; pending_.pop_front()) {
    WorkerFunction& work = pending_.front();
    SoftQueuePair& queue = *work.queue;
    if (queue.state == IBV_QPS_ERR) work.status = IBV_WC_WR_FLUSH_ERR;
    if (work.status == IBV_WC_SUCCESS && !carry_out(work)) work.status = IBV_WC_RETRY_EXC_ERR;
    if (work.status != IBV_WC_SUCCESS) queue.state = IBV_QPS_ERR;
    ++queue.silent;
    if (!work.signalled && work.status == IBV_WC_SUCCESS) continue;
    queue.unreaped -= std::exchange(queue.silent, 0);
    completions[found++] = {.wr_id = work.id, .status = work.status, .qp_num = queue.qp_num};
  }
  return found;
}

void SoftNic::cancel(const SoftQueuePair& queue) {
  const auto belongs = [&](const WorkerFunction& work) { return work.queue == &queue; };
  std::erase_if(pending_, belongs);
  std::erase_if(posted_, belongs);
  busy_until_ = {};
}

}  // namespace standin
