#include "daemon/cli/acceptance.h"

#include <unistd.h>

#include <memory>
#include <utility>

#include "daemon/run/once.h"
#include "daemon/transfers/storage/bench.h"

namespace dmaready {
namespace {

Result<std::uint64_t> parse_trial_file_size(std::string_view text) {
  const std::uint64_t block = StorageJob().block_bytes;
  auto bytes = parse_storage_file_size(text);
  if (bytes && *bytes < block)
    return make_error("'{}' is less than one block of {}", text, format_bytes(block));
  return bytes;
}

}  // namespace

Command make_acceptance_command(std::function<int(const AcceptanceRequest&, const Settings&)> run) {
  const auto request = std::make_shared<AcceptanceRequest>();
  return {std::string(kAcceptanceWord),
          "Run every mode beside perftest and fio, and save the comparison with a snapshot",
          {SettingGroup::host, SettingGroup::logging},
          {make_file_argument("The gzipped tar to write", request->file),
           {"perftest", "PATH", "ib_write_bw", "perftest's ib_write_bw",
            store(request->perftest, make_file_path_parser())},
           {"fio", "PATH", "fio", "The fio to compare with", store(request->fio, make_file_path_parser())},
           {"rounds", "N", "3", "Runs of each tool on each path; the median counts",
            store(request->rounds, make_range_parser(1, 99))},
           {"tolerance", "PERCENT", "20", "How far one figure may be under the other",
            store(request->tolerance, parse_percent)},
           {"size", "BYTES", "64MiB", "Size of each storage thread's file",
            store(request->file_bytes, parse_trial_file_size)},
           {"peer", "HOST", "", "Compare RDMA to this node instead, which runs acceptance --server",
            store(request->peer, parse_text)},
           {"server", "", "", "Wait for one such node, with no authentication",
            store(request->server, parse_switch)},
           {"nic", "NAME", "", "With --peer, the one rail to compare; by default all",
            store(request->nic, parse_text), 'd'},
           {"bind", "ADDRESS", "", "Where the server listens; by default on every address",
            store(request->bind, parse_text)},
           {"tcp-port", "N", "18515", "The server's, which perftest then uses too",
            store(request->tcp_port, make_range_parser<std::uint16_t>(0, 65535)), 'p'},
           make_json_option(request->json),
           make_force_option(request->force)},
          [request, run = std::move(run)](const Settings& settings) { return run(*request, settings); }};
}

Command make_acceptance_command() {
  return make_acceptance_command([](const AcceptanceRequest& /*request*/, const Settings& /*settings*/) {
    return report_error(kExitUsage, "acceptance must be the first argument");
  });
}

int exec_acceptance(char** argv) {
  const std::string program = find_sibling_program(kAcceptanceName);
  ::execv(program.c_str(), argv);
  return report_error(kExitUnknown, make_system_error("starting " + program).error().message);
}

}  // namespace dmaready
