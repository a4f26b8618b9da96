#include "daemon/verdict/aggregate.h"

#include <algorithm>

#include "daemon/verdict/summary.h"

namespace dmaready {
namespace {

using Evaluations = std::map<Capability, Evaluation>;

constexpr Evaluation kNoRestriction{Tristate::yes};

Evaluation evaluate_kernel(const Report& report) {
  Evaluation judged{report.kernel.get_dmabuf_support()};
  for (const Finding& finding : report.findings) {
    if (finding.subject.check == Check::kernel && evaluate_status(finding).answer == judged.answer)
      judged = combine_all(judged, evaluate_status(finding));
  }
  return judged;
}

// Wrong data or a sick GPU, in any test: nothing that this GPU does can be relied on.
Evaluation evaluate_integrity(const Report& report, PciAddress gpu) {
  Evaluation judged = kNoRestriction;
  for (const Finding& finding : report.findings) {
    if (finding.subject.gpu == gpu && (is_corrupt(finding) || shows_unhealthy_gpu(finding)))
      judged = combine_all(judged, evaluate_status(finding));
  }
  return judged;
}

// A port that reaches no peer is as good as down, however well it loops back.
Evaluation evaluate_reachability(const Report& report, PciAddress gpu) {
  Evaluation judged = kNoRestriction;
  for (const Finding& finding : report.findings) {
    if (finding.subject.gpu == gpu && marks_port_faulty(finding))
      judged = combine_all(judged, evaluate_status(finding));
  }
  return judged;
}

// One kind's findings, by what they are about.
struct SortedEvidence {
  SortedEvidence(const Report& report, Check check) {
    for (const Gpu& gpu : report.inventory.gpus) by_gpu[gpu.pci.address];
    for (const Finding& finding : report.findings) {
      if (finding.subject.check != check) continue;
      const auto& gpu = finding.subject.gpu;
      const bool is_of_absent = gpu ? !by_gpu.contains(*gpu) : finding.spares_gpus;
      (is_of_absent ? of_absent_gpus : gpu ? by_gpu[*gpu] : of_node).push_back(&finding);
      all.push_back(&finding);
    }
  }

  std::map<PciAddress, Evidence> by_gpu;
  Evidence of_node;
  Evidence of_absent_gpus;
  Evidence all;
};

// Readiness, and the capability that decided it.
std::pair<Evaluation, Capability> evaluate_required(const Evaluations& judged,
                                                    const std::vector<Capability>& required) {
  std::pair worst(kNoRestriction, Capability{});
  for (const Capability capability : required) {
    const Evaluation joined = combine_all(worst.first, judged.at(capability));
    if (joined.answer != worst.first.answer || joined.why != worst.first.why) worst = {joined, capability};
  }
  return worst;
}

void fill_verdict(auto& verdict, const Evaluations& judged, Evaluation ready) {
  verdict.ready = ready.answer;
  for (const auto& [capability, evaluation] : judged) verdict.capabilities[capability] = evaluation.answer;
}

}  // namespace

void add_verdicts(Report& report, const Kinds& kinds, const HostScan& scan) {
  Evaluations node = {{Capability::kernel_dmabuf, evaluate_kernel(report)}};
  std::map<PciAddress, Evaluations> gpus;
  std::map<PciAddress, Evaluation> soundness;
  for (const Gpu& gpu : report.inventory.gpus) {
    gpus[gpu.pci.address] = node;
    soundness[gpu.pci.address] = evaluate_integrity(report, gpu.pci.address);
  }

  for (const auto& kind : kinds) {
    const KindInfo info = kind->get_info();
    const SortedEvidence evidence(report, info.check);
    const Evaluation of_node = evaluate_common_findings(evidence.of_node);
    for (const Capability capability : info.capabilities) {
      Evaluation& folded = node[capability] =
          combine_all(of_node, evaluate_common_findings(evidence.of_absent_gpus));
      if (gpus.empty()) folded = combine_all(folded, {});
      for (const auto& [gpu, own] : evidence.by_gpu) {
        const Evaluation given = combine_all(
            soundness[gpu], info.uses_network ? evaluate_reachability(report, gpu) : kNoRestriction);
        gpus[gpu][capability] =
            combine_all(combine_all(given, of_node), kind->evaluate(capability, own, evidence.all));
        folded = combine_all(folded, gpus[gpu][capability]);
      }
    }
    const auto rate = node[info.capabilities.front()].answer == Tristate::yes
                          ? kind->get_scheduling_rate(evidence.all, scan)
                          : std::nullopt;
    if (rate) report.scheduling_rates[info.check] = *rate;
  }

  Evaluation sound = kNoRestriction;
  for (const auto& [gpu, judged] : gpus) {
    const auto [met, capability] = evaluate_required(judged, report.required);
    const Evaluation own = combine_all(soundness[gpu], met);
    GpuVerdict& verdict = report.gpus[gpu] = {.decisive = capability};
    fill_verdict(verdict, judged, own);
    if (own.why != nullptr) verdict.why = *own.why;
    sound = combine_all(sound, soundness[gpu]);
  }
  const auto [required, decisive] = evaluate_required(node, report.required);
  const Evaluation ready = combine_all(required, sound);
  fill_verdict(report, node, ready);
  if (ready.why != nullptr) report.reason = ready.why->get_reason();
  report.summary = format_summary(report, decisive, ready.why);
}

}  // namespace dmaready
