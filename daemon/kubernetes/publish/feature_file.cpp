#include <unistd.h>

#include <chrono>
#include <format>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "daemon/kubernetes/publish/target.h"

namespace dmaready {
namespace {

// A local feature file, from which Node Feature Discovery makes the labels.
class FeatureFile : public PublishTarget {
 public:
  explicit FeatureFile(KubernetesSettings settings) : settings_(std::move(settings)) {}

  Result<> reconcile(const DesiredState& desired, const std::stop_token& /*stop*/) override {
    constexpr std::size_t kMaxFileBytes = 65536;  // NFD's own limit
    constexpr int kHeartbeatsToExpiry = 3;
    const auto present = read_file(settings_.nfd_file, kMaxFileBytes).value_or("");
    const bool first = text_.empty();
    const auto labels = apply_hysteresis(desired.labels, first ? parse_labels(present) : labels_);
    const ClockReading now = ClockReading::now();
    if (!first && labels == labels_ && present == text_ &&
        !is_heartbeat_due(written_, settings_.heartbeat_interval, now)) {
      return {};
    }

    // The expiry governs only the lines after it.
    const auto lifetime =
        std::chrono::ceil<std::chrono::seconds>(settings_.heartbeat_interval * kHeartbeatsToExpiry);
    auto text = std::format("# +expiry-time={}\n", format_time(now.time + lifetime));
    for (const auto& [name, value] : labels) {
      text += std::format("{}/{}={}\n", settings_.label_prefix, name, value);
    }
    if (auto written = replace_file(settings_.nfd_file, text); !written) {
      // On a full disk a file can still be removed, and no labels are better than wrong ones.
      if (labels != labels_) ::unlink(settings_.nfd_file.c_str());
      return written;
    }
    text_ = text;
    labels_ = labels;
    written_ = now;
    return {};
  }

 private:
  Labels parse_labels(std::string_view text) const {
    Labels labels;
    const std::string prefix = settings_.label_prefix + "/";
    for (const auto line : split(text, '\n')) {
      const auto sides = split(line, '=');
      if (sides.size() == 2 && line.starts_with(prefix))
        labels.emplace(sides[0].substr(prefix.size()), sides[1]);
    }
    return labels;
  }

  KubernetesSettings settings_;
  std::string text_;
  Labels labels_;
  ClockReading written_;
};

}  // namespace

std::unique_ptr<PublishTarget> make_feature_file(const KubernetesSettings& settings) {
  return std::make_unique<FeatureFile>(settings);
}

}  // namespace dmaready
