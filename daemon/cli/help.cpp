#include "daemon/cli/help.h"

#include <array>
#include <format>

namespace dmaready {
namespace {

struct Example {
  std::string_view command;
  std::string_view arguments;
  std::string_view purpose;
};

constexpr auto kExamples = std::to_array<Example>({
    {"serve", "", "Keep testing, with the status page on http://127.0.0.1:9840"},
    {"serve", "--listen 0.0.0.0:9840 --storage-dir /data", "Test a volume too, and let Prometheus scrape"},
    {"check", "", "Test this node now. Where the daemon runs, status is quicker"},
    {"check", "--only kernel,topology,platform", "Only read the host, and move no data"},
    {"check", "--storage-dir /data --require gpu_rdma,gpu_storage_direct", "Demand direct storage I/O too"},
    {"bench rdma", "--gpu 0 --memory dmabuf", "Measure one GPU with its NIC"},
    {"bench rdma", "--matrix", "See whether a slow pair is the GPU's doing or the NIC's"},
    {"bench rdma", "--server", "Test the network between two nodes: run this on node7,"},
    {"bench rdma", "node7", "and this on the other"},
    {"bench storage", "--dir /data --rw randread --bs 4KiB", "Measure small reads into GPU memory"},
    {"status", "", "Is this node ready? This runs no test, so it is safe under a job"},
    {"status", "--gpu 2,3", "Are these GPUs ready, whatever ails the others?"},
    {"status", "--snapshot unpacked/", "Show the report in a snapshot that you have unpacked"},
    {"retest", "--wait", "After a repair, test again and update the daemon's verdict"},
    {"retest", "--peer node7 --wait", "Test the cables and switches between this node and another"},
    {"history", "", "When did it begin, and what changed?"},
    {"history", "--json", "Every stored figure, with its time"},
    {"pause", "--for 30m", "Keep the tests off the GPUs while you update firmware"},
    {"resume", "", "Let the tests run again"},
    {"forget", "", "A card was removed on purpose, so stop expecting it"},
    {"snapshot", "node7.tar.gz", "Save what a vendor will ask for"},
    {"snapshot", "- > node7.tar.gz", "The same on standard output, as through ssh or kubectl exec"},
    {"fleet", "--kubernetes", "Which nodes of the cluster need attention?"},
    {"fleet", "--hosts rack7.txt --sweep --token-file token", "Sign off a rack"},
    {"fleet", "--kubernetes --compare before.json", "What has changed since --save before.json?"},
    {"env", "--for rccl", "What should an RCCL job on this node set?"},
    {"validate", "--config /etc/dmaready.conf", "Try an edited config file before you restart the daemon"},
    {"acceptance", "result.tar.gz", "On new hardware, compare dmaready with perftest and fio"},
});

}  // namespace

std::string_view format_general_help() {
  return R"(Which command?
  # Is this node ready? Ask the daemon, which answers at once and tests nothing.
  $ dmaready status
  # I have repaired it. Have the daemon test again, which updates its verdict.
  $ dmaready retest --wait
  # No daemon runs here. Test once, in this process.
  $ dmaready check

Each exits 0 if the node is ready, 1 if it is not, and 2 if it cannot tell.
dmaready COMMAND --help has each command's flags and examples. Each setting is
also a DMAREADY_* variable and a key in the config file.)";
}

std::string get_examples(std::string_view command) {
  std::string text;
  for (const Example& example : kExamples) {
    if (example.command != command) continue;
    text += std::format("\n  # {}\n  $ dmaready {}{}{}", example.purpose, command,
                        example.arguments.empty() ? "" : " ", example.arguments);
  }
  return text.empty() ? text : "Examples:" + text;
}

}  // namespace dmaready
