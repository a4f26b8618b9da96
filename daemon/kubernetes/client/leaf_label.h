#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "core/base/result.h"

namespace dmaready {

// The value of the label that names this node's leaf switch. The constructor blocks for one request to the
// API server. If that fails, a thread retries until it has the value.
class LeafLabel {
 public:
  // With an empty `key` there is never a value.
  LeafLabel(std::filesystem::path service_account_dir, std::string node, std::string key);

  // Thread-safe, and returns at once.
  std::optional<std::string> get_value() const;

 private:
  Result<> fetch(const std::stop_token& stop);
  void retry_until_fetched(const std::stop_token& stop);

  std::filesystem::path service_account_dir_;
  std::string node_;
  std::string key_;
  mutable std::mutex mutex_;
  std::optional<std::string> value_;
  std::jthread retrier_;
};

}  // namespace dmaready
