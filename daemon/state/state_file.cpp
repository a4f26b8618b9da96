#include "daemon/state/state_file.h"

#include <unistd.h>

#include <format>

#include <spdlog/spdlog.h>

#include "core/base/files.h"
#include "daemon/state/state_json.h"

namespace dmaready {
namespace {

constexpr std::size_t kMaxStateFileBytes = 64 << 20;
constexpr std::chrono::seconds kDiskTimeout{1};
constexpr std::chrono::seconds kPauseAfterFailedWrite{10};
constexpr const char* kStateName = "state.json";
constexpr const char* kOutdatedName = "state.outdated.json";  // the last good write, after one has failed

bool is_absent(const Error& error) { return error.code == ENOENT || error.code == ENOTDIR; }

}  // namespace

Result<State> read_state(const std::filesystem::path& directory) {
  auto text = read_file(directory / kStateName, kMaxStateFileBytes);
  const bool outdated = !text && is_absent(text.error());
  if (outdated) text = read_file(directory / kOutdatedName, kMaxStateFileBytes);
  if (!text && is_absent(text.error())) return State{};
  auto state = text.and_then(decode_state);
  // The daemon before us may have been unable to write that a pass no longer holds.
  if (state && (outdated || ::access(directory.c_str(), W_OK) != 0)) state->drop_passes();
  return state;
}

StateFile::StateFile(std::filesystem::path directory)
    : directory_(std::move(directory)),
      writer_([this](const std::stop_token& stop) { write_until_stopped(stop); }) {}

State StateFile::load() const {
  auto state = read_state(directory_);
  if (state) return std::move(*state);

  const auto path = directory_ / kStateName;
  const auto aside =
      std::format("{}.damaged-{}", path.native(), ClockReading::now().time.time_since_epoch().count());
  std::error_code refused;
  std::filesystem::rename(path, aside, refused);
  spdlog::warn("the state file {} is damaged or unreadable ({}); starting afresh, {}", path.native(),
               state.error().message, refused ? "and it cannot be moved" : "and it is set aside as " + aside);
  return {};
}

void StateFile::save(const State& state) {
  std::string encoded = encode_state(state);
  std::unique_lock lock(mutex_);
  waiting_ = std::move(encoded);
  changed_.notify_all();
  if (slow_) return;
  slow_ = !changed_.wait_for(lock, kDiskTimeout, [this] { return !waiting_ && !writing_; });
}

Result<> StateFile::write(const std::string& text) const {
  auto written = replace_file(directory_ / kStateName, text);
  std::error_code ignored;
  if (written) {
    std::filesystem::remove(directory_ / kOutdatedName, ignored);
  } else {
    std::filesystem::rename(directory_ / kStateName, directory_ / kOutdatedName, ignored);
  }
  return written;
}

void StateFile::write_until_stopped(const std::stop_token& stop) {
  const auto has_text = [this] { return waiting_.has_value(); };
  std::optional<std::string> unwritten;
  std::unique_lock lock(mutex_);
  while (unwritten ? changed_.wait_for(lock, stop, kPauseAfterFailedWrite, has_text) || !stop.stop_requested()
                   : changed_.wait(lock, stop, has_text)) {
    const bool was_failing = unwritten.has_value();
    if (waiting_) unwritten = std::exchange(waiting_, std::nullopt);
    writing_ = true;
    lock.unlock();
    if (const auto written = write(*unwritten)) {
      unwritten.reset();
    } else if (!was_failing) {
      spdlog::warn("cannot save the state, so a restart will forget what happens now: {}",
                   written.error().message);
    }
    lock.lock();
    writing_ = slow_ = false;
    changed_.notify_all();
  }
}

}  // namespace dmaready
