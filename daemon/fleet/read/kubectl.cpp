#include "daemon/fleet/read/kubectl.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <format>
#include <set>
#include <thread>

#include "core/base/files.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

constexpr std::size_t kMaxListingBytes = 16 << 20;
constexpr Seconds kProxyTimeout{60};
constexpr int kNotFoundStatus = 127;
constexpr const char* kDaemonPods = "app.kubernetes.io/name=dmaready,app.kubernetes.io/component=daemon";
// The dot in front of each field keeps an empty one in its place.
constexpr const char* kPodLines =
    R"(--output=jsonpath={range .items[*]}.{.metadata.namespace} .{.metadata.name} .{.spec.nodeName} )"
    R"(.{.status.phase} .{.spec.containers[*].ports[?(@.name=="http")].containerPort}{"\n"}{end})";

// Unlike a worker, kubectl stays in our process group, so that it can prompt and gets Ctrl-C.
Result<pid_t> start_kubectl(const ClusterQuery& query, std::vector<std::string> words, int output,
                            int errors) {
  words.insert(words.begin(), query.kubectl);
  if (!query.context.empty()) words.push_back("--context=" + query.context);
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  const pid_t pid = ::fork();
  if (pid < 0) return make_system_error("starting " + query.kubectl);
  if (pid > 0) return pid;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(output, STDOUT_FILENO);
  ::dup2(errors, STDERR_FILENO);
  ::execvp(argv.front(), argv.data());
  ::_exit(kNotFoundStatus);
}

Result<std::string> read_output_file(const Descriptor& file) {
  ::lseek(file.get(), 0, SEEK_SET);
  return read_all(file, "kubectl's output", kMaxListingBytes);
}

Result<std::string> run_kubectl(const ClusterQuery& query, const std::vector<std::string>& words) {
  const Descriptor output(::memfd_create("kubectl", MFD_CLOEXEC));
  const auto pid = start_kubectl(query, words, output.get(), STDERR_FILENO);
  DMAREADY_TRY(pid);
  int status = 0;
  ::waitpid(*pid, &status, 0);
  if (WIFEXITED(status) && WEXITSTATUS(status) == kNotFoundStatus)
    return make_error("cannot run {}; put it on PATH, or name it with --kubectl", query.kubectl);
  if (status != 0) return make_error("{} {} {} failed", query.kubectl, words[0], words[1]);
  return read_output_file(output);
}

// Nothing, if every node that has a daemon is wanted.
Result<std::optional<std::set<std::string>>> list_selected_nodes(const ClusterQuery& query) {
  if (query.node_selector.empty() && query.nodes.empty()) return std::nullopt;
  std::set<std::string> nodes(query.nodes.begin(), query.nodes.end());
  if (query.node_selector.empty()) return nodes;
  const auto listing =
      run_kubectl(query, {"get", "nodes", "--selector=" + query.node_selector, "--output=name"});
  DMAREADY_TRY(listing);
  const auto lines = split(*listing, '\n');
  if (lines.empty()) return make_error("no node matches --selector {}", query.node_selector);
  for (const auto line : lines) nodes.emplace(line.substr(line.find('/') + 1));
  return nodes;
}

Result<FleetTarget> parse_pod_target(std::string_view line, const UnixServer& proxy) {
  auto fields = split(line, ' ');
  if (fields.size() < 5) return make_error("kubectl printed '{:.80}', which is not a list of pods", line);
  for (auto& field : fields) field.remove_prefix(1);
  FleetTarget target{std::format("{}/{}", fields[0], fields[1]), std::string(fields[2])};
  if (fields[3] != "Running") {
    target.route = make_error("its dmaready pod is {}", fields[3]);
  } else if (fields[4].empty()) {
    target.route = make_error("its dmaready pod has no port named http");
  } else {
    target.route = DaemonRoute{
        proxy, std::format("/api/v1/namespaces/{}/pods/{}:{}/proxy", fields[0], fields[1], fields[4])};
  }
  return target;
}

}  // namespace

Result<std::unique_ptr<KubectlProxy>> KubectlProxy::start(const ClusterQuery& query) {
  const auto directory = ScratchDirectory::create_in(std::filesystem::temp_directory_path());
  DMAREADY_TRY(directory);
  const std::string path = (*directory)->path / "proxy";
  const Descriptor log(::memfd_create("kubectl", MFD_CLOEXEC));
  const auto pid = start_kubectl(query, {"proxy", "--unix-socket=" + path}, log.get(), log.get());
  DMAREADY_TRY(pid);
  auto proxy = std::make_unique<KubectlProxy>(*pid);

  for (const Uptime deadline = BootClock::now() + kProxyTimeout; BootClock::now() < deadline;) {
    // It prints a line once it listens. The socket is then held open without its name, which goes with the
    // directory, so that nothing is left however we end.
    if (::lseek(log.get(), 0, SEEK_CUR) > 0)
      proxy->socket_ = Descriptor(::open(path.c_str(), O_PATH | O_CLOEXEC));
    if (proxy->socket_) return proxy;
    if (::waitpid(*pid, nullptr, WNOHANG) != 0) {
      proxy->pid_.reset();
      break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return make_error("{} proxy did not start: {:.400}", query.kubectl,
                    trim(read_output_file(log).value_or("")));
}

KubectlProxy::~KubectlProxy() {
  if (!pid_) return;
  ::kill(*pid_, SIGKILL);
  ::waitpid(*pid_, nullptr, 0);
}

UnixServer KubectlProxy::get_server() const { return {std::format("/proc/self/fd/{}", socket_.get())}; }

Result<ClusterDaemons> find_daemons(const ClusterQuery& query) {
  const auto requested = list_selected_nodes(query);
  DMAREADY_TRY(requested);
  const auto listing =
      run_kubectl(query, {"get", "pods",
                          query.name_space.empty() ? "--all-namespaces" : "--namespace=" + query.name_space,
                          std::string("--selector=") + kDaemonPods, kPodLines});
  DMAREADY_TRY(listing);
  if (trim(*listing).empty())
    return make_error("no pod has the labels {}; check --context and --namespace", kDaemonPods);
  auto proxy = KubectlProxy::start(query);
  DMAREADY_TRY(proxy);

  std::vector<FleetTarget> targets;
  std::set<std::string> served;
  std::set<std::string> without_pod = requested->value_or(std::set<std::string>());
  for (const auto line : split(*listing, '\n')) {
    auto target = parse_pod_target(line, (*proxy)->get_server());
    DMAREADY_TRY(target);
    if (*requested && !(*requested)->contains(target->node)) continue;
    without_pod.erase(target->node);
    if (target->route) served.insert(target->node);
    targets.push_back(std::move(*target));
  }
  // A pod that has been replaced can linger.
  std::erase_if(targets,
                [&served](const FleetTarget& one) { return !one.route && served.contains(one.node); });
  for (const std::string& node : without_pod)
    targets.push_back({node, node, make_error("no dmaready pod runs on it")});
  return ClusterDaemons{std::move(targets), std::move(*proxy)};
}

}  // namespace dmaready
