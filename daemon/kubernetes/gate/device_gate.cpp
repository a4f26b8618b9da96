#include "daemon/kubernetes/gate/device_gate.h"

#include <algorithm>
#include <expected>
#include <format>
#include <utility>

#include <spdlog/spdlog.h>

#include "core/base/text.h"
#include "daemon/http/target.h"

namespace dmaready {
namespace {

constexpr const char* kRules = "devicetaintrules";

bool is_not_found(const auto& result) { return !result && result.error().status == ApiStatus::not_found; }

std::string format_device(const DeviceSelector& selector) {
  return sanitize_text(selector.pool + "/" + (selector.device.empty() ? "*" : selector.device));
}

bool may_be_unready(const GpuStates& gpus, std::optional<PciAddress> address) {
  if (!address) return !gpus.not_ready.empty() || gpus.some_missing;
  return gpus.not_ready.contains(*address) || (gpus.some_missing && !gpus.partitions.contains(*address));
}

// After a repartition the driver has yet to offer some partitions, and a rule cannot know their names.
bool has_unnamed_partitions(const GpuStates& gpus, const std::vector<OfferedGpu>& offered) {
  return std::ranges::any_of(gpus.partitions, [&](const auto& gpu) {
    const auto names = std::ranges::count(offered, gpu.first, &OfferedGpu::address);
    return gpus.not_ready.contains(gpu.first) && names > 0 && std::cmp_less(names, gpu.second);
  });
}

}  // namespace

std::set<DeviceSelector> find_devices_to_withhold(const GpuStates& gpus,
                                                  const std::vector<OfferedGpu>& offered) {
  std::set<DeviceSelector> withheld;
  const bool whole_pool = !gpus.any_ready || has_unnamed_partitions(gpus, offered);
  for (const auto& [id, address] : offered) {
    if (whole_pool) {
      // A rule for the pool also holds for devices that come later, as after a boot or a repartition.
      withheld.insert({id.driver, id.pool, ""});
    } else if (may_be_unready(gpus, address)) {
      withheld.insert(id);
    }
  }
  return withheld;
}

ApiResult<bool> DeviceGate::withhold(const NodeView& node, const GpuStates& gpus) {
  const auto rules = list_rules(get_label(node));
  DMAREADY_TRY(rules);
  std::set<DeviceSelector> missing;
  if (!gpus.any_ready || may_be_unready(gpus, std::nullopt)) {
    const auto offered =
        list("resourceslices", "fieldSelector=" + escape_url("spec.nodeName=" + node.name), slices_version_)
            .and_then(read_offered_gpus);
    DMAREADY_TRY(offered);
    if (offered->empty()) return false;
    missing = find_devices_to_withhold(gpus, *offered);
  }

  std::vector<const DeviceRule*> outdated;
  for (const DeviceRule& rule : *rules) {
    if (missing.erase(rule.selector) == 0) outdated.push_back(&rule);
  }
  // In this order, a GPU that passes from one rule to another is never uncovered.
  for (const DeviceSelector& selector : missing) DMAREADY_TRY(add(node, selector));
  for (const DeviceRule* rule : outdated) DMAREADY_TRY(remove(*rule));
  return true;
}

ApiResult<> DeviceGate::release(const NodeView& node) { return release_labelled(get_label(node)); }

ApiResult<> DeviceGate::release_all() { return release_labelled(cluster_.get_prefix() + kRuleOwnerLabel); }

ApiResult<> DeviceGate::release_labelled(const std::string& selector) {
  const auto rules = list_rules(selector);
  // An account that may not list rules has never made one.
  if (is_not_found(rules) || (!rules && rules.error().status == ApiStatus::forbidden)) return {};
  DMAREADY_TRY(rules);
  for (const DeviceRule& rule : *rules) DMAREADY_TRY(remove(rule));
  return {};
}

ApiResult<std::string> DeviceGate::list(const char* resource, const std::string& query,
                                        std::string& version) {
  const auto ask = [&] {
    return cluster_.send({"GET", std::format("/apis/{}/{}?{}", version, resource, query)});
  };
  if (!version.empty()) {
    if (auto body = ask(); !is_not_found(body)) return body;
  }
  for (const char* each : {"v1", "v1beta2", "v1alpha3"}) {
    version = std::format("resource.k8s.io/{}", each);
    auto body = ask();
    if (!body) version.clear();
    if (!is_not_found(body)) return body;
  }
  return std::unexpected(
      ApiError{std::format("the API server offers no {} in resource.k8s.io; turn them on, or use gate=taint",
                           resource),
               ApiStatus::not_found});
}

ApiResult<std::vector<DeviceRule>> DeviceGate::list_rules(const std::string& selector) {
  return list(kRules, "labelSelector=" + escape_url(selector), rules_version_).and_then(read_device_rules);
}

std::string DeviceGate::get_label(const NodeView& node) const {
  return std::format("{}{}={}", cluster_.get_prefix(), kRuleOwnerLabel, node.uid);
}

ApiResult<> DeviceGate::add(const NodeView& node, const DeviceSelector& selector) {
  DMAREADY_TRY(
      cluster_.send({"POST", std::format("/apis/{}/{}", rules_version_, kRules), "application/json",
                     make_device_rule_object(rules_version_, node, selector, cluster_.get_prefix())}));
  spdlog::info("device {}: taint added", format_device(selector));
  return {};
}

ApiResult<> DeviceGate::remove(const DeviceRule& rule) {
  const auto removed =
      cluster_.send({"DELETE", std::format("/apis/{}/{}/{}", rules_version_, kRules, escape_url(rule.name))});
  if (!is_not_found(removed)) DMAREADY_TRY(removed);
  spdlog::info("device {}: taint removed", format_device(rule.selector));
  return {};
}

}  // namespace dmaready
