#include "benchmarks/start.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sysexits.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <print>
#include <utility>

#include "benchmarks/gpu/environment.h"
#include "benchmarks/gpu/nvml_watch.h"
#include "benchmarks/storage/environment.h"
#include "core/base/files.h"

namespace dmaready {
namespace {

constexpr std::size_t kMaxJobBytes = 1 << 20;

void disable_core_dumps() {
  // Unlike 0, a limit of 1 also stops the kernel from piping the core to a collector.
  const rlimit none{1, 1};
  ::setrlimit(RLIMIT_CORE, &none);
}

// A kind of test may have an overload of this, which runs before any thread starts.
Attempt<> prepare_test(const Job& /*job*/, const auto& /*test*/) { return {}; }

Attempt<> set_up(Job& job, Channel& channel) {
  configure_runtimes(job);
  DMAREADY_TRY(
      std::visit([&job](const auto& test) { return prepare_test(std::as_const(job), test); }, job.test));
  show_only(job.gpus);
  if (job.yield_to_jobs) yield_to_nvidia_jobs(job, channel);
  return {};
}

}  // namespace

int receive_job(const std::function<void(const Job&, Channel&)>& work) {
  disable_core_dumps();
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  auto job = read_all(Descriptor(::dup(STDIN_FILENO)), "the job", kMaxJobBytes).and_then(decode_job);
  if (!job) {
    std::println(stderr, "{} is started by dmaready, which sends it a job: {}", kWorkerName,
                 job.error().message);
    return EX_USAGE;
  }
  // The parent may have died before the signal was asked for.
  if (::getppid() != job->parent_pid) return EX_TEMPFAIL;

  Channel channel(kChannelDescriptor);
  if (const auto ready = set_up(*job, channel); ready) {
    work(*job, channel);
  } else {
    channel.report({.problem = ready.error()});
  }
  channel.send(Done{});
  // The runtimes' exit handlers are slow, and can hang.
  ::_exit(EXIT_SUCCESS);
}

}  // namespace dmaready
