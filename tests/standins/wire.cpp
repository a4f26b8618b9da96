#include "tests/standins/wire.h"

#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "tests/standins/standin.h"

namespace standin {
namespace {

std::string note_path(std::uint32_t number) {
  const char* const directory = std::getenv("STANDIN_WIRE");
  return std::string(directory != nullptr ? directory : "/nonexistent") + "/" + std::to_string(number);
}

template <class Note>
void write_note(std::uint32_t number, const Note& note) {
  if (!has_wire()) return;
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  std::ofstream(note_path(number)).write(reinterpret_cast<const char*>(&note), sizeof note);
}

template <class Note>
std::optional<Note> read_note(std::uint32_t number) {
  Note note{};
  const bool whole = bool(std::ifstream(note_path(number)).read(reinterpret_cast<char*>(&note), sizeof note));
  return whole ? std::optional(note) : std::nullopt;
}

}  // namespace

PortFaults own_port_faults() {
  PortFaults faults;
  if (const Rule* const drop = planted("drop")) {
    faults = {drop->number("flows", 1), drop->number("longer_than"), drop->number("after"), 0,
              drop->number("silent") != 0};
  }
  if (const Rule* const slow = planted("slow_port")) faults.rate = slow->number("rate");
  return faults;
}

bool has_wire() { return std::getenv("STANDIN_WIRE") != nullptr; }
void publish(std::uint32_t number, const WireQueuePair& queue) { write_note(number, queue); }
void publish(std::uint32_t key, const WireRegion& region) { write_note(key, region); }
void withdraw(std::uint32_t number_or_key) { ::unlink(note_path(number_or_key).c_str()); }
std::optional<WireQueuePair> find_queue_pair(std::uint32_t number) {
  return read_note<WireQueuePair>(number);
}
std::optional<WireRegion> find_region(std::uint32_t key) { return read_note<WireRegion>(key); }

bool copy_across(pid_t process, std::byte* near, std::byte* far, std::size_t bytes, bool reads) {
  const iovec here{near, bytes};
  const iovec there{far, bytes};
  return (reads ? ::process_vm_readv : ::process_vm_writev)(process, &here, 1, &there, 1, 0) ==
         static_cast<ssize_t>(bytes);
}

void count_lost_packets() {
  const Rule* const rule = planted("lose_packets");
  if (rule == nullptr) return;
  std::uint64_t count = 0;
  std::ifstream(rule->text("counter")) >> count;
  std::ofstream(rule->text("counter")) << count + static_cast<std::uint64_t>(rule->number("each", 1)) << '\n';
}

}  // namespace standin
