// Prints which pod has which device, in the form that daemon/workers/pods/allocations.h describes.

#include <sysexits.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <print>

#include <grpcpp/create_channel.h>
#include <kubelet.grpc.pb.h>

#include "core/base/text.h"
#include "daemon/workers/pods/allocations.h"

namespace dmaready {
namespace {

Result<v1::Pods> query_kubelet(const std::string& socket) {
  constexpr int kTimeoutSeconds = 3;
  constexpr int kMaxReplyBytes = 16 << 20;
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxReplyBytes);
  // The default is the socket's path, which Go's HTTP/2 server can refuse as an authority.
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
  const auto kubelet = v1::PodResourcesLister::NewStub(
      grpc::CreateCustomChannel("unix:" + socket, grpc::InsecureChannelCredentials(), arguments));
  grpc::ClientContext context;
  context.set_deadline(
      gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_seconds(kTimeoutSeconds, GPR_TIMESPAN)));
  v1::Pods pods;
  const auto status = kubelet->List(&context, {}, &pods);
  if (!status.ok()) return make_error("cannot ask the kubelet at {}: {}", socket, status.error_message());
  return pods;
}

// A kubelet answers as soon as it starts, with the pods that it has heard of so far: none, or only the static
// ones, for as long as it cannot reach the API server.
Result<v1::Pods> query_complete_pod_list(const std::string& socket, const std::string& own_pod) {
  constexpr std::chrono::seconds kTimeToStart{10};
  auto pods = query_kubelet(socket);
  DMAREADY_TRY(pods);
  // Each kubelet makes its socket anew. Looked at afterwards, it is never older than the one that answered.
  std::error_code error;
  const auto made = std::filesystem::last_write_time(socket, error);
  if (error || std::chrono::abs(std::filesystem::file_time_type::clock::now() - made) < kTimeToStart)
    return make_error("the kubelet at {} has only just started", socket);
  if (!own_pod.empty() && !std::ranges::contains(pods->pods(), own_pod, &v1::Pod::name))
    return make_error("the kubelet at {} does not yet list all its pods: it lacks our own, {}", socket,
                      own_pod);
  return pods;
}

void print_devices(const v1::Pod& pod) {
  const auto field = [](const std::string& text) { return trim(text).empty() ? "?" : sanitize_text(text); };
  const auto print = [&](const std::string& resource, const std::string& id) {
    std::println("{}/{}\t{}\t{}", field(pod.name_space()), field(pod.name()), field(resource), field(id));
  };
  for (const auto& container : pod.containers()) {
    for (const auto& devices : container.plugin_devices()) {
      for (const auto& id : devices.ids()) print(devices.resource(), id);
    }
    for (const auto& claim : container.claims()) {
      for (const auto& device : claim.devices()) print(device.driver(), device.name());
    }
  }
}

}  // namespace
}  // namespace dmaready

int main(int argc, char** argv) {
  using namespace dmaready;
  if (argc < 2 || argc > 3 || argv[1][0] == '-') {
    std::println(stderr, "usage: {} SOCKET [OWN_POD]", kPodResourcesName);
    return EX_USAGE;
  }
  const auto pods = query_complete_pod_list(argv[1], argc == 3 ? argv[2] : "");
  if (!pods) {
    std::println(stderr, "{}", sanitize_text(pods.error().message));
    return EXIT_FAILURE;
  }
  for (const auto& pod : pods->pods()) print_devices(pod);
  std::println("{}", kEndOfAllocations);
  return std::fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
