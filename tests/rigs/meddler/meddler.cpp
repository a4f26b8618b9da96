// Preloaded into the daemon, it plays a driver that never returns, and a clock that steps. Both are steered
// by links in $TEST_MEDDLER_DIR: reads of the file that `block` names wait, those of `refuse` fail as in a
// GPU reset, `clock` is seconds to add to the wall clock, and `later` is seconds that have passed on the boot
// clock too.

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <ctime>
#include <string>
#include <tuple>

namespace {

std::string link_target(const std::string& link) {
  std::array<char, PATH_MAX> text{};
  return ::readlink(link.c_str(), text.data(), text.size() - 1) < 0 ? "" : text.data();
}

std::string order(const char* name) {
  const char* const directory = std::getenv("TEST_MEDDLER_DIR");
  return directory == nullptr ? "" : link_target(std::string(directory) + "/" + name);
}

bool is_named(const char* by, int descriptor) {
  const std::string file = order(by);
  return !file.empty() && file == link_target("/proc/self/fd/" + std::to_string(descriptor));
}

}  // namespace

extern "C" ssize_t read(int descriptor, void* buffer, size_t size) {
  while (is_named("block", descriptor)) ::usleep(10000);
  if (is_named("refuse", descriptor)) {
    errno = EPERM;
    return -1;
  }
  return ::syscall(SYS_read, descriptor, buffer, size);
}

extern "C" int clock_gettime(clockid_t clock, timespec* now) noexcept {
  const auto status = static_cast<int>(::syscall(SYS_clock_gettime, clock, now));
  const auto seconds = [](const char* name) { return std::strtol(order(name).c_str(), nullptr, 10); };
  if (clock == CLOCK_REALTIME) now->tv_sec += seconds("clock");
  if (clock == CLOCK_REALTIME || clock == CLOCK_BOOTTIME) now->tv_sec += seconds("later");
  return status;
}

// As in the kernel, a wait for a CLOCK_REALTIME deadline lasts until the stepped clock reaches it. A
// condition variable that is set to CLOCK_MONOTONIC is recognised by its small deadline.
extern "C" int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                      const timespec* deadline) {
  constexpr std::time_t kMinWallClockSeconds = 1'000'000'000;
  if (deadline->tv_sec < kMinWallClockSeconds)
    return ::pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, deadline);
  while (true) {
    timespec now{};
    ::clock_gettime(CLOCK_REALTIME, &now);
    if (std::tie(now.tv_sec, now.tv_nsec) >= std::tie(deadline->tv_sec, deadline->tv_nsec)) return ETIMEDOUT;
    timespec next_check{};
    ::clock_gettime(CLOCK_MONOTONIC, &next_check);
    ++next_check.tv_sec;
    const int status = ::pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &next_check);
    if (status != ETIMEDOUT) return status;
  }
}
