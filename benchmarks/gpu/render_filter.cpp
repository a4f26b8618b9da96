#include "benchmarks/gpu/render_filter.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <future>
#include <string_view>
#include <thread>

#include "core/base/descriptor.h"

namespace dmaready {
namespace {

// A filter cannot read a path, so it has the kernel ask us about each openat() for reading and writing. That
// is how a runtime opens a GPU, and leaves out the thousands of files that ROCr reads about a server's CPUs.
Descriptor create_open_listener() {
  auto code = std::to_array<sock_filter>({
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args) + 2 * sizeof(seccomp_data::args[0])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_RDWR, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  });
  const sock_fprog program{static_cast<unsigned short>(code.size()), code.data()};
  // SPEC_ALLOW spares us a mitigation that would slow the test. TSYNC_ESRCH does nothing here, but is refused
  // by the kernels whose listeners cannot let a call go on.
  constexpr auto kFlags =
      SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW | SECCOMP_FILTER_FLAG_TSYNC_ESRCH;
  ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  return Descriptor(static_cast<int>(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, kFlags, &program)));
}

bool is_another_render_node(const seccomp_notif& call, const std::vector<std::string>& allowed) {
  // The read stops short at the end of the caller's mapping.
  std::array<char, 1024> text{};
  const iovec to{text.data(), text.size() - 1};
  const iovec from{reinterpret_cast<void*>(call.data.args[1]), to.iov_len};
  ::process_vm_readv(static_cast<pid_t>(call.pid), &to, 1, &from, 1, 0);
  const std::string_view path(text.data());
  return path.contains("/dev/dri/renderD") &&
         std::ranges::none_of(allowed, [path](const std::string& node) { return path.ends_with(node); });
}

// It must not allocate: the thread that waits for the answer may hold the allocator's lock.
void handle_open_requests(const Descriptor& listener, const std::vector<std::string>& allowed) {
  while (true) {
    seccomp_notif call{};
    if (::ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) {
      if (errno == EINTR || errno == ENOENT) continue;
      return;
    }
    seccomp_notif_resp answer{.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    if (is_another_render_node(call, allowed)) answer = {.id = call.id, .error = -EPERM};
    ::ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_SEND, &answer);
  }
}

}  // namespace

bool allow_only_render_nodes(std::vector<std::string> nodes) {
  // The thread comes first, so that the filter is not on it, and nothing is filtered if it cannot start.
  std::promise<Descriptor> promised;
  std::thread([listener = promised.get_future(), allowed = std::move(nodes)]() mutable {
    handle_open_requests(listener.get(), allowed);
  }).detach();
  Descriptor listener = create_open_listener();
  const bool filtered = static_cast<bool>(listener);
  promised.set_value(std::move(listener));
  return filtered;
}

}  // namespace dmaready
