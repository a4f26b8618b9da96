#include "daemon/bundle/kernel_log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <format>
#include <set>

#include "core/base/text.h"

namespace dmaready {
namespace {

constexpr const char* kLogDevice = "/dev/kmsg";
constexpr std::size_t kMaxLogBytes = 64 << 20;

// Drivers that do not always name their device.
constexpr auto kLogTopics =
    std::to_array<const char*>({"amdgpu", "kfd", "NVRM", "nvidia", "infiniband", "AER:", "AMD-Vi", "DMAR",
                                "Hardware Error", "p2pdma", "nvme"});

// A container has the node in its own /dev, but that is the log of this machine, which a host root need not
// be.
Result<Descriptor> open_log(const HostRoot& root) {
  const auto entry = root.resolve(kLogDevice);
  constexpr const char* kBootId = "/proc/sys/kernel/random/boot_id";
  const bool in_root = entry && (entry->type == S_IFREG || entry->type == S_IFCHR);
  if (!in_root && root.read_value(kBootId) != HostRoot("/").read_value(kBootId))
    return make_system_error(kLogDevice, ENOENT);
  Descriptor log(
      ::open(in_root ? root.locate(entry->path).c_str() : kLogDevice, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!log) return make_system_error(kLogDevice);
  return log;
}

// Each read gives one record. EPIPE means that some were overwritten meanwhile, and EAGAIN is the end.
Result<std::string> read_log(const Descriptor& log) {
  std::string records;
  std::array<char, 8192> buffer{};
  while (records.size() < kMaxLogBytes) {
    const ssize_t count = ::read(log.get(), buffer.data(), buffer.size());
    if (count == 0 || (count < 0 && errno == EAGAIN)) break;
    if (count < 0 && errno != EPIPE) return make_system_error(kLogDevice);
    if (count > 0) records.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return records;
}

std::set<std::string> list_log_keywords(const Inventory& inventory, const Report& report) {
  std::set<std::string> words(kLogTopics.begin(), kLogTopics.end());
  const auto add_card = [&words](const PciDevice& pci) {
    words.insert({pci.address.to_string(), pci.driver});
    for (const PciAddress bridge : pci.bridges) words.insert(bridge.to_string());
  };
  for (const Gpu& gpu : inventory.gpus) add_card(gpu.pci);
  for (const Nic& nic : inventory.nics) {
    words.insert(nic.name);
    if (nic.pci) add_card(*nic.pci);
    for (const Port& port : nic.ports) words.insert(port.interface);
  }
  for (const Finding& finding : report.findings) {
    const Subject& about = finding.subject;
    if (about.gpu) words.insert(about.gpu->to_string());
    if (about.port && about.port->card) words.insert(about.port->card->to_string());
  }
  words.erase("");
  return words;
}

// "ice" is not in "device". A firewall's "IN=ens1np0 SRC=..." is about others' traffic, and is private.
bool contains_word(std::string_view message, std::string_view word) {
  for (auto at = message.find(word); at != std::string_view::npos; at = message.find(word, at + 1)) {
    if (at == 0 || std::string_view(" [(").contains(message[at - 1])) return true;
  }
  return false;
}

}  // namespace

std::string read_kernel_log(const HostRoot& root, const Inventory& inventory, const Report& report) {
  const auto records = open_log(root).and_then(read_log);
  if (!records)
    return std::format("The kernel's log cannot be read: {}. Take the snapshot as root.\n",
                       records.error().message);
  const std::set<std::string> words = list_log_keywords(inventory, report);
  const std::string uptime = root.read_value("/proc/uptime").value_or("unknown");
  std::string text =
      std::format("Times are seconds since boot, which were {} at {}.\n",
                  sanitize_text(uptime.substr(0, uptime.find(' '))), format_time(ClockReading::now().time));
  // "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;MESSAGE". A priority of 8 or more is a program's, not the kernel's.
  for (const std::string_view record : split(*records, '\n')) {
    const auto head = split(record.substr(0, record.find(';')), ',');
    const std::string_view message = record.substr(record.find(';') + 1);
    if (head.size() < 3 || parse_number<int>(head[0]).value_or(8) >= 8) continue;
    if (std::ranges::any_of(words,
                            [message](const std::string& word) { return contains_word(message, word); }))
      text += std::format("[{:12.6f}] {}\n", parse_number<double>(head[2]).value_or(0) / 1e6,
                          sanitize_text(message));
  }
  return text;
}

}  // namespace dmaready
