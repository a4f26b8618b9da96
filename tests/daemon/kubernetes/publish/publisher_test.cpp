#include "daemon/kubernetes/publish/publisher.h"

#include <atomic>
#include <chrono>
#include <future>

#include <gtest/gtest.h>

namespace dmaready {
namespace {

class CallbackTarget : public PublishTarget {
 public:
  using Callback = std::function<Result<>(const DesiredState&)>;
  explicit CallbackTarget(Callback callback) : callback_(std::move(callback)) {}
  Result<> reconcile(const DesiredState& desired, const std::stop_token& /*stop*/) override {
    return callback_(desired);
  }

 private:
  Callback callback_;
};

std::unique_ptr<NodePublisher> hourly_publisher(CallbackTarget::Callback callback) {
  return std::make_unique<NodePublisher>(std::make_unique<CallbackTarget>(std::move(callback)),
                                         std::chrono::hours(1));
}

std::shared_ptr<const Report> report_saying(const char* summary) {
  auto report = std::make_shared<Report>();
  report->summary = summary;
  return report;
}

TEST(NodePublisherThread, ASlowTargetGetsOnlyTheNewestReport) {
  std::promise<void> entered;
  std::promise<void> release;
  std::promise<std::string> next;
  const auto publisher = hourly_publisher([&](const DesiredState& desired) {
    if (desired.condition.message == "first") {
      entered.set_value();
      release.get_future().wait();
    } else {
      next.set_value(desired.condition.message);
    }
    return Result<>();
  });
  publisher->publish(report_saying("first"));
  entered.get_future().wait();
  publisher->publish(report_saying("second"));
  publisher->publish(report_saying("third"));
  release.set_value();
  EXPECT_EQ(next.get_future().get(), "third");
}

TEST(NodePublisherThread, EvenAnExceptionIsRetriedSoonButNotAtOnce) {
  std::atomic<int> calls = 0;
  std::promise<void> retried;
  const auto start = std::chrono::steady_clock::now();
  const auto publisher = hourly_publisher([&](const DesiredState& /*desired*/) -> Result<> {
    if (++calls == 1) throw std::runtime_error("unexpected");
    retried.set_value();
    return {};
  });
  publisher->publish(report_saying("same"));
  publisher->publish(report_saying("same"));
  ASSERT_EQ(retried.get_future().wait_for(std::chrono::minutes(1)), std::future_status::ready);
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(500));
}

}  // namespace
}  // namespace dmaready
