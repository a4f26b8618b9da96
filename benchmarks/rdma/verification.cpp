#include "benchmarks/rdma/verification.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <expected>
#include <format>
#include <numeric>

#include "benchmarks/rdma/traffic_clock.h"
#include "benchmarks/worker/pattern.h"
#include "core/base/result.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

constexpr std::size_t kBatchMessages = 32;
constexpr std::size_t kBatches = VerificationPlan::kMessages / kBatchMessages;
constexpr std::size_t kMaxBatchBytes = VerificationPlan::kFullRegionBytes / kBatches;
// Each message is cut from the pattern this much further on than the last. So no two agree at any word, what
// a lost message leaves in its place is wrong, and nothing has to be filled or poisoned between batches.
constexpr std::size_t kPatternShift = SlotLayout::kCacheLine;
static_assert(VerificationPlan::kMessages * kPatternShift <= kMaxBatchBytes / 2);
// The near buffer holds the pattern, and then one batch that has come back.
static_assert(2 * kMaxBatchBytes <= kMinBufferBytes);

constexpr Seconds kNicTimeEachWay{0.1};

// One batch, on its way to the far buffer and back.
class BatchCheck {
 public:
  BatchCheck(Loopback& loopback, const Buffer& far, const VerificationPlan& plan, std::size_t number)
      : loopback_(loopback),
        far_(far),
        plan_(plan),
        originals_{number * kBatchMessages * kPatternShift, kPatternShift},
        // From the top down, since that is where a mapping that is too short goes wrong.
        far_offset_(plan.region_bytes / kBatches * (kBatches - number) - get_bytes()) {}

  std::size_t get_bytes() const { return kBatchMessages * plan_.message_bytes; }

  Attempt<> send_buffer(RdmaDirection direction) {
    DMAREADY_TRY(
        loopback_.send(far_, direction, {plan_.message_bytes, kBatchMessages, originals_, far_offset_}));
    // Only the GPU's own view shows a NIC that both writes and reads the wrong place.
    const std::byte* arrived = far_.region.start + far_offset_;
    if (!far_.staging.empty()) {
      DMAREADY_TRY(far_.device.download(far_.staging.first(get_bytes()), arrived));
      arrived = far_.staging.data();
    }
    DMAREADY_TRY(compare(arrived));
    in_far_buffer_ = true;
    return {};
  }

  Attempt<> download_buffer() {
    if (!in_far_buffer_) DMAREADY_TRY(upload());
    const Sender::SlotStride landing{kMaxBatchBytes, plan_.message_bytes};
    DMAREADY_TRY(loopback_.send(far_, RdmaDirection::from_gpu,
                                {plan_.message_bytes, kBatchMessages, landing, far_offset_}));
    return compare(&loopback_.get_near_bytes()[landing.offset]);
  }

 private:
  const std::byte* get_source_bytes(std::size_t message) const {
    return &loopback_.get_near_bytes()[originals_.get_offset(message)];
  }

  Attempt<> upload() {
    for (std::size_t message = 0; message < kBatchMessages; ++message) {
      std::memcpy(&far_.staging[message * plan_.message_bytes], get_source_bytes(message),
                  plan_.message_bytes);
    }
    return far_.device.upload(far_.region.start + far_offset_, far_.staging.first(get_bytes()));
  }

  Attempt<> compare(const std::byte* batch) const {
    const std::size_t size = plan_.message_bytes;
    for (std::size_t message = 0; message < kBatchMessages; ++message) {
      const std::byte* const found = batch + message * size;
      if (std::memcmp(found, get_source_bytes(message), size) == 0) continue;
      const int wrong = std::inner_product(found, found + size, get_source_bytes(message), 0, std::plus(),
                                           std::not_equal_to());
      return std::unexpected(
          Problem{Status::fail, Reason::data_mismatch,
                  std::format("the NIC reported success, but {} of {} bytes are wrong in the message at "
                              "offset {} of a {} buffer",
                              wrong, size, far_offset_ + message * size, format_bytes(plan_.region_bytes))});
    }
    return {};
  }

  Loopback& loopback_;
  const Buffer& far_;
  const VerificationPlan& plan_;
  Sender::SlotStride originals_;
  std::size_t far_offset_;
  bool in_far_buffer_ = false;
};

std::size_t compute_affordable_message_bytes(double bytes_per_second, std::size_t maximum) {
  const double bytes = bytes_per_second * kNicTimeEachWay.count() / VerificationPlan::kMessages;
  return std::bit_floor(static_cast<std::size_t>(
      std::clamp<double>(bytes, SlotLayout::kCacheLine, static_cast<double>(maximum))));
}

}  // namespace

VerificationPlan::VerificationPlan(std::size_t far_bytes, double bytes_per_second)
    : region_bytes(std::min(std::bit_floor(far_bytes), kFullRegionBytes)),
      message_bytes(compute_affordable_message_bytes(bytes_per_second, region_bytes / kMessages)) {}

std::uint64_t verify_every_message(Loopback& loopback, const Buffer& far, const VerificationPlan& plan,
                                   std::vector<RdmaDirection> directions,
                                   const std::function<void(RdmaDirection, Problem)>& on_problem) {
  Pattern::generate_random().fill(loopback.get_near_bytes().first(kMaxBatchBytes));
  // What has just been shown to be in the GPU serves for the way back.
  std::ranges::sort(directions);
  std::uint64_t verified = 0;
  const TrafficClock clock;
  for (std::size_t number = 0;
       number < kBatches && !directions.empty() && clock.get_elapsed() < plan.time_limit; ++number) {
    BatchCheck batch(loopback, far, plan, number);
    for (auto direction = directions.begin(); direction != directions.end();) {
      const auto checked =
          *direction == RdmaDirection::from_gpu ? batch.download_buffer() : batch.send_buffer(*direction);
      if (!checked) on_problem(*direction, checked.error());
      direction = checked ? direction + 1 : directions.erase(direction);
    }
    verified += batch.get_bytes();
  }
  return verified;
}

}  // namespace dmaready
