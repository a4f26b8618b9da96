#include "daemon/kubernetes/client/leaf_label.h"

#include <chrono>
#include <condition_variable>
#include <functional>

#include <spdlog/spdlog.h>

#include "core/base/backoff.h"
#include "daemon/http/target.h"
#include "daemon/kubernetes/client/api.h"
#include "daemon/kubernetes/client/reply.h"

namespace dmaready {

LeafLabel::LeafLabel(std::filesystem::path service_account_dir, std::string node, std::string key)
    : service_account_dir_(std::move(service_account_dir)), node_(std::move(node)), key_(std::move(key)) {
  if (key_.empty()) return;
  // The leaf only makes fault location more precise, so the daemon runs without it meanwhile.
  if (const auto fetched = fetch({}); !fetched) {
    spdlog::warn("cannot read leaf-label, and will keep trying: {}", fetched.error().message);
    retrier_ = std::jthread(std::bind_front(&LeafLabel::retry_until_fetched, this));
  }
}

std::optional<std::string> LeafLabel::get_value() const {
  const std::scoped_lock lock(mutex_);
  return value_;
}

Result<> LeafLabel::fetch(const std::stop_token& stop) {
  if (node_.empty()) return make_error("--node-name must name the Node");
  auto api = ApiServer::make_in_cluster(service_account_dir_);
  DMAREADY_TRY(api);
  const auto body = api->send(
      {.method = "GET", .target = "/api/v1/nodes/" + escape_url(node_), .timeout = std::chrono::seconds(5)},
      stop);
  if (!body) return make_error("{}", body.error().message);
  const auto value = read_reply(*body, [&](const Json& found) {
    return get_text_member(get_member(found.at("metadata"), "labels"), key_);
  });
  if (!value) return make_error("{}", value.error().message);
  if (value->empty()) return make_error("the Node has no label {}", sanitize_text(key_));
  spdlog::info("this node's leaf switch is {}", *value);
  const std::scoped_lock lock(mutex_);
  value_ = *value;
  return {};
}

void LeafLabel::retry_until_fetched(const std::stop_token& stop) try {
  constexpr Seconds kFirstDelay{1};
  constexpr Seconds kMaxDelay{300};
  std::condition_variable_any stopped;
  for (int failure_count = 1;; ++failure_count) {
    std::unique_lock lock(mutex_);
    stopped.wait_for(lock, stop, compute_retry_delay(failure_count, kFirstDelay, kMaxDelay),
                     [] { return false; });
    lock.unlock();
    if (stop.stop_requested() || fetch(stop)) return;
  }
} catch (const std::exception& error) {
  spdlog::error("no longer trying to read leaf-label: {}", error.what());
}

}  // namespace dmaready
