#include "daemon/transfers/rdma/evaluation.h"

#include <algorithm>
#include <array>
#include <map>

namespace dmaready {
namespace {

constexpr std::array kGpuModes = {RdmaMode::dmabuf, RdmaMode::peermem};
constexpr std::array<Direction, 2> kBothWays = {RdmaDirection::to_gpu, RdmaDirection::from_gpu};

// What one pair's findings say of each of kGpuModes.
struct PairModes {
  explicit PairModes(const Evidence& pair) {
    // A NIC that fails its control is not tried with the GPU.
    Evaluation untried;
    for (const Finding* finding : pair) {
      if (finding->mode == RdmaMode::host && !finding->is_working()) untried = evaluate_status(*finding);
    }
    for (std::size_t mode = 0; mode < kGpuModes.size(); ++mode)
      judged[mode] = evaluate_mode(pair, kGpuModes[mode], kBothWays, untried);
  }

  bool is_working(std::size_t mode) const { return judged[mode].answer == Tristate::yes; }
  bool is_unsupported(std::size_t mode) const { return judged[mode].answer == Tristate::no; }
  bool has_failure(std::size_t mode) const { return is_unsupported(mode) && has_failed(*judged[mode].why); }
  Evaluation evaluate_any_mode() const { return combine_any(judged[0], judged[1]); }

  std::array<Evaluation, kGpuModes.size()> judged;
};

// A finding that names no port bears on each of its GPU's pairs, and is judged with the whole.
std::map<Subject, Evidence> group_by_pair(const Evidence& evidence) {
  std::map<Subject, Evidence> pairs;
  for (const Finding* finding : evidence) {
    if (finding->subject.gpu && finding->subject.port) pairs[finding->subject].push_back(finding);
  }
  return pairs;
}

// A mode that breaks on every pair is the node's way, and on a few it is their fault. Pairs with no result,
// as under a job, could show either.
bool may_work_elsewhere(std::size_t mode, const std::vector<PairModes>& all) {
  const auto untested = std::ranges::count_if(
      all, [](const PairModes& pair) { return pair.evaluate_any_mode().answer == Tristate::unknown; });
  return untested >=
         std::ranges::count_if(all, [mode](const PairModes& pair) { return pair.has_failure(mode); });
}

// A job uses one mode on all its GPUs, and cannot be steered round a pair where that mode is missing or
// broken.
Evaluation evaluate_against_other_gpus(const PairModes& own, const std::vector<PairModes>& all) {
  if (own.evaluate_any_mode().answer != Tristate::yes) return own.evaluate_any_mode();
  bool has_common_mode = false;
  Evaluation doubt{Tristate::yes};
  for (std::size_t mode = 0; mode < kGpuModes.size(); ++mode) {
    if (own.has_failure(mode) &&
        std::ranges::any_of(all, [mode](const PairModes& other) { return other.is_working(mode); }))
      return own.judged[mode];
    if (own.has_failure(mode) && may_work_elsewhere(mode, all))
      doubt = {Tristate::unknown, own.judged[mode].why};
    // A pair with no working mode, or a broken one, answers for itself.
    const auto rules_it_out = [mode](const PairModes& other) {
      return other.is_unsupported(mode) && !other.has_failure(mode) &&
             other.evaluate_any_mode().answer == Tristate::yes;
    };
    has_common_mode = has_common_mode || (own.is_working(mode) && std::ranges::none_of(all, rules_it_out));
  }
  return has_common_mode ? combine_all(own.evaluate_any_mode(), doubt)
                         : combine_all(own.judged[0], own.judged[1]);
}

// Jobs choose their own mode, so one that is shown to stage spoils the claim.
Evaluation evaluate_direct_modes(const Evidence& pair, const PairModes& modes) {
  Evaluation direct;
  for (std::size_t mode = 0; mode < kGpuModes.size(); ++mode) {
    if (!modes.is_working(mode)) continue;
    const Evaluation shown = evaluate_directness(pair, kGpuModes[mode]);
    if (shown.answer == Tristate::no) return shown;
    direct = combine_any(direct, shown);
  }
  return direct;
}

std::optional<double> get_port_rate(const HostScan& scan, const NicPort& port) {
  const Nic* nic = scan.inventory.find_nic(port.name);
  // A software device's rate is nominal.
  if (nic == nullptr || !nic->pci) return std::nullopt;
  const auto found = std::ranges::find(nic->ports, port.number, &Port::number);
  return found != nic->ports.end() && found->bytes_per_second > 0 ? std::optional(found->bytes_per_second)
                                                                  : std::nullopt;
}

}  // namespace

Evaluation evaluate_rdma(Capability capability, const Evidence& gpu, const Evidence& node) {
  std::vector<PairModes> all;
  for (const auto& [subject, pair] : group_by_pair(node)) all.emplace_back(pair);
  auto pairs = group_by_pair(gpu);
  if (pairs.empty()) pairs[{}] = gpu;

  Evaluation judged = evaluate_common_findings(gpu);
  for (const auto& [subject, pair] : pairs) {
    const PairModes modes(pair);
    Evaluation answer = capability == Capability::gpu_rdma_dmabuf ? modes.judged[0]
                        : capability == Capability::gpu_rdma_peermem
                            ? modes.judged[1]
                            : evaluate_against_other_gpus(modes, all);
    if (capability == Capability::gpu_rdma_direct && answer.answer == Tristate::yes)
      answer = evaluate_direct_modes(pair, modes);
    judged = combine_all(judged, answer);
  }
  return judged;
}

std::optional<double> compute_slowest_rdma_rate(const Evidence& node, const HostScan& scan) {
  std::optional<double> slowest;
  for (const auto& [subject, pair] : group_by_pair(node)) {
    std::optional<double> best;
    for (const RdmaMode mode : kGpuModes) {
      best = std::max(best, std::min(find_working_rate(pair, mode, kBothWays[0]),
                                     find_working_rate(pair, mode, kBothWays[1])));
    }
    if (!best) return std::nullopt;
    // A loopback turns round inside the NIC, and can outrun its port.
    slowest = std::min({slowest.value_or(*best), *best, get_port_rate(scan, *subject.port).value_or(*best)});
  }
  return slowest;
}

}  // namespace dmaready
