#include "daemon/env/measured_path.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <set>

#include "core/base/text.h"

namespace dmaready {
namespace {

constexpr double kPeermemFloor = 0.85;  // of dma-buf's rate
constexpr int kPartitionBits = 0x7fff;
constexpr std::string_view kMellanoxVendor = "15b3:";

using RemoteFindings = std::vector<const RemoteFinding*>;

std::string format_port_name(const RemotePath& pair) { return std::format("{}:{}", pair.nic, pair.port); }

// Both libraries split their lists at these marks, or read them as patterns.
bool can_be_listed(const std::string& nic) {
  return !nic.empty() && sanitize_text(nic) == nic && nic.find_first_of(",:*?[\\") == std::string::npos &&
         !nic.starts_with('^');
}

// A fault that no other mode gets round.
bool excludes_rail(const RemoteFinding& finding) {
  if (finding.status != Status::fail || finding.fault == Fault::container) return false;
  if (finding.is_of_check(Check::fabric)) return finding.blame == Blame::node;
  return finding.has_reason(Reason::data_mismatch) ||
         (finding.is_of_check(Check::rdma) && finding.mode.empty());
}

// The measurements of a mode that works both ways on a rail; none if it does not.
RemoteFindings find_passing_measurements(const RemoteReport& report, const RemotePair& pair, RdmaMode mode) {
  RemoteFindings figures;
  std::set<std::string_view> directions;
  for (const RemoteFinding& finding : report.findings) {
    const bool spoils_gpu = finding.has_reason(Reason::data_mismatch) && finding.gpu == pair.gpu;
    if (!finding.is_on_path(pair) && !spoils_gpu) continue;
    if (excludes_rail(finding)) return {};
    if (!finding.is_of_check(Check::rdma) || finding.mode != get_name(mode)) continue;
    if (!finding.is_working()) return {};
    if (!finding.has_figure()) continue;
    figures.push_back(&finding);
    directions.insert(finding.direction);
  }
  return directions.size() == 2 && can_be_listed(pair.nic) ? figures : RemoteFindings();
}

struct ModeEvidence {
  ModeEvidence(const RemoteReport& report, RdmaMode which) : mode(which) {
    for (const RemotePair& pair : report.pairs) {
      const RemoteFindings own = find_passing_measurements(report, pair, mode);
      if (!own.empty()) pairs.push_back(&pair);
      figures.append_range(own);
    }
    for (const RemoteFinding* figure : figures) {
      slowest = std::min(slowest, figure->gigabytes_per_second);
      staged = staged || figure->direct == Tristate::no;
    }
  }

  RdmaMode mode;
  std::vector<const RemotePair*> pairs;
  RemoteFindings figures;
  double slowest = HUGE_VAL;
  bool staged = false;
};

// The libraries prefer peermem, so it takes a reason to steer them off it.
bool is_dmabuf_better(const ModeEvidence& dmabuf, const ModeEvidence& peermem) {
  if (dmabuf.pairs.size() != peermem.pairs.size()) return dmabuf.pairs.size() > peermem.pairs.size();
  if (dmabuf.staged != peermem.staged) return peermem.staged;
  return peermem.slowest < kPeermemFloor * dmabuf.slowest;
}

void exclude_rail(MeasuredPath& path, const RemoteReport& report, const RemotePath& rail) {
  const RemoteFinding* why = nullptr;
  for (const RemoteFinding& finding : report.findings) {
    const bool concerns = finding.is_on_path(rail) || finding.gpu == rail.gpu;
    const bool explains =
        excludes_rail(finding) || (finding.is_of_check(Check::rdma) && !finding.is_working() &&
                                   (finding.mode.empty() || finding.status == Status::fail));
    if (concerns && explains && (why == nullptr || why->status != Status::fail)) why = &finding;
  }
  path.has_failure = path.has_failure || (why != nullptr && why->status == Status::fail);
  const std::string cause = rail.has_nic() && !can_be_listed(rail.nic)
                                ? "the libraries cannot be given a NIC of that name"
                            : why != nullptr ? why->reason
                                             : std::format("{} did not pass", get_name(path.mode));
  path.left_out.push_back(
      rail.has_nic() ? std::format("{} has no pass with GPU {}: {}.", format_port_name(rail), rail.gpu, cause)
                     : std::format("GPU {} has no rail: {}.", rail.gpu, cause));
}

void add_addressing(MeasuredPath& path, const RemoteReport& report, const RemoteFindings& figures) {
  std::set<std::optional<int>> gids;
  std::set<int> classes;
  std::set<int> pkeys;
  bool fallback = false;
  for (const RemoteFinding* figure : figures) {
    const RemotePort* port = report.get_port(*figure);
    gids.insert(figure->gid_index);
    classes.insert(figure->traffic_class);
    pkeys.insert(port != nullptr && port->ethernet ? 0 : figure->pkey & kPartitionBits);
    if (port != nullptr && port->ethernet && !report.get_nic(*figure)->model.starts_with(kMellanoxVendor))
      path.roce_beyond_mellanox = true;
    fallback = fallback || figure->gid_is_fallback;
  }
  // A GID that was taken only because the best one does not loop back may not reach other nodes.
  if (gids.size() == 1 && !fallback) path.gid_index = *gids.begin();
  path.gids_differ = gids.size() > 1;
  if (classes.size() == 1 && *classes.begin() != 0) path.traffic_class = *classes.begin();
  if (pkeys.size() == 1 && *pkeys.begin() != 0 && *pkeys.begin() != kPartitionBits)
    path.pkey = *pkeys.begin();
}

}  // namespace

Result<MeasuredPath> find_measured_path(const RemoteReport& report) {
  const ModeEvidence dmabuf(report, RdmaMode::dmabuf);
  const ModeEvidence peermem(report, RdmaMode::peermem);
  const ModeEvidence& best = is_dmabuf_better(dmabuf, peermem) ? dmabuf : peermem;
  if (best.pairs.empty()) return make_error("no rail has passed with GPU memory");

  MeasuredPath path{.mode = best.mode, .has_peermem = !peermem.pairs.empty(), .staged = best.staged};
  for (const RemotePair& pair : report.pairs) {
    if (!std::ranges::contains(best.pairs, &pair)) {
      exclude_rail(path, report, pair);
      continue;
    }
    if (!std::ranges::contains(path.ports, format_port_name(pair)))
      path.ports.push_back(format_port_name(pair));
    path.farthest = std::max(path.farthest, pair.distance);
  }
  for (const RemoteDevice& gpu : report.gpus) {
    path.amd = path.amd || gpu.vendor == get_name(GpuVendor::amd);
    if (!std::ranges::contains(report.pairs, gpu.address, &RemotePair::gpu))
      exclude_rail(path, report, {.gpu = gpu.address});
  }
  add_addressing(path, report, best.figures);

  path.kernel_misread = report.get_capability(Capability::kernel_dmabuf) != Tristate::yes;
  for (const RemoteFinding& finding : report.findings) {
    if (!finding.has_reason(Reason::apps_misdetect_dmabuf)) continue;
    path.kernel_misread = true;
    path.kernel_misread_fix = finding.fix;
  }
  return path;
}

}  // namespace dmaready
