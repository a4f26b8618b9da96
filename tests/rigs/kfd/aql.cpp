// The command processor: barriers, cache flushes, and dispatches of copy kernels.

#include <elf.h>

#include <format>
#include <string_view>

#include "tests/rigs/kfd/engines.h"

namespace kfd {
namespace {

constexpr std::uint64_t kPage = 4096;
// Offsets in a packet.
constexpr std::size_t kGridSize = 12, kKernel = 32, kArguments = 40, kCompletion = 56, kPacketBytes = 64;
constexpr std::size_t kFirstDependency = 8, kDependenciesEnd = 48;
// Offsets in amd_signal_t.
constexpr std::uint64_t kValue = 8, kMailbox = 16, kEventId = 24, kStartTime = 32, kEndTime = 40;

void complete(const Queue& queue, std::uint64_t signal) {
  if (signal == 0) return;
  // The runtime may reuse the signal as soon as its value falls.
  const std::uint64_t mailbox = cell<std::uint64_t>(queue, signal + kMailbox);
  const std::uint32_t event = cell<std::uint32_t>(queue, signal + kEventId);
  cell<std::uint64_t>(queue, signal + kStartTime) = cell<std::uint64_t>(queue, signal + kEndTime) =
      gpu_ticks();
  --cell<std::int64_t>(queue, signal + kValue);
  if (mailbox != 0) process().raise_event(event);
}

std::string_view symbol_at(const std::byte* image, std::uint64_t offset) {
  const auto header = field<Elf64_Ehdr>(image, 0);
  std::map<std::int64_t, std::uint64_t> dynamic;
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    const auto segment = field<Elf64_Phdr>(image, header.e_phoff + index * sizeof(Elf64_Phdr));
    for (std::size_t at = 0; segment.p_type == PT_DYNAMIC && at < segment.p_filesz; at += sizeof(Elf64_Dyn)) {
      const auto entry = field<Elf64_Dyn>(image, segment.p_vaddr + at);
      dynamic[entry.d_tag] = entry.d_un.d_val;
    }
  }
  const auto symbols = dynamic.contains(DT_HASH) ? field<std::uint32_t>(image, dynamic[DT_HASH] + 4) : 0;
  for (std::size_t index = 0; index < symbols; ++index) {
    const auto symbol = field<Elf64_Sym>(image, dynamic[DT_SYMTAB] + index * sizeof(Elf64_Sym));
    if (symbol.st_value == offset)
      return reinterpret_cast<const char*>(image) + dynamic[DT_STRTAB] + symbol.st_name;
  }
  return "";
}

// A loaded code object keeps its ELF header and dynamic symbols. ROCr's own kernels are bare, with no name.
std::string_view kernel_name(std::uint64_t descriptor) {
  for (const auto& [number, buffer] : process().buffers) {
    if (!buffer.holds(descriptor, 1)) continue;
    const std::uint64_t offset = descriptor - buffer.address;
    for (std::uint64_t page = offset / kPage + 1; page-- > 0;) {
      const std::byte* const image = buffer.bytes + page * kPage;
      if (std::memcmp(image, ELFMAG, SELFMAG) == 0) return symbol_at(image, offset - page * kPage);
    }
  }
  return "";
}

void dispatch(const Queue& queue, const std::byte* packet) {
  const std::string_view name = kernel_name(field<std::uint64_t>(packet, kKernel));
  const auto arguments = field<std::uint64_t>(packet, kArguments);
  const auto wide = [&](int offset) { return cell<std::uint64_t>(queue, arguments + offset).load(); };
  // ROCr's two copies end their arguments with the grid's size.
  const auto ends_at = [&](int offset) {
    return cell<std::uint32_t>(queue, arguments + offset) == field<std::uint32_t>(packet, kGridSize);
  };
  if (name == "__amd_rocclr_copyBuffer.kd") return copy(queue, wide(8), wide(0), wide(16));
  if (name.empty() && ends_at(48)) return copy(queue, wide(8), wide(0), wide(32) - wide(0));
  if (name.empty() && ends_at(80)) return copy(queue, wide(8), wide(0), wide(64) - wide(0));
  die(std::format("cannot run the kernel '{}'", name));
}

bool must_wait(const Queue& queue, const std::byte* barrier) {
  for (std::size_t offset = kFirstDependency; offset < kDependenciesEnd; offset += sizeof(std::uint64_t)) {
    const auto signal = field<std::uint64_t>(barrier, offset);
    if (signal != 0 && cell<std::int64_t>(queue, signal + kValue) != 0) return true;
  }
  return false;
}

}  // namespace

bool step_aql(Queue& queue) {
  enum Type : std::uint32_t { kVendor, kInvalid, kDispatch, kBarrierAnd };
  constexpr std::uint32_t kCacheFlush = 1;  // a vendor packet of PM4 commands, which has no other use here
  if (queue.position >= std::atomic_ref(*queue.write_pointer)) return false;
  std::byte* const packet = queue.ring + queue.position * kPacketBytes % queue.ring_bytes;
  const std::atomic_ref header(*reinterpret_cast<std::uint32_t*>(packet));
  const std::uint32_t type = header & 0xff;
  if (type == kInvalid || (type == kBarrierAnd && must_wait(queue, packet))) return false;
  if (type == kDispatch) {
    dispatch(queue, packet);
  } else if (type != kBarrierAnd && (type != kVendor || (header >> 16 & 0xff) != kCacheFlush)) {
    die(std::format("unknown AQL header {:#x}", header.load()));
  }
  const auto signal = field<std::uint64_t>(packet, kCompletion);
  header = kInvalid;
  std::atomic_ref(*queue.read_pointer).store(++queue.position);
  complete(queue, signal);
  return true;
}

}  // namespace kfd
