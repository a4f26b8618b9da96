#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <set>
#include <sstream>
#include <thread>
#include <tuple>

#include "core/base/descriptor.h"
#include "tests/standins/standin.h"

namespace standin {
namespace {

constexpr int kReplies = 3;

std::string in_directory(const std::string& name) {
  const char* const directory = std::getenv("STANDIN_DIR");
  return std::string(directory != nullptr ? directory : "/nonexistent") + "/" + name;
}

std::vector<Rule> read_rules() {
  std::vector<Rule> rules;
  std::ifstream file(in_directory("control"));
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    Rule& rule = rules.emplace_back();
    for (std::string key, value; std::getline(fields, key, '=') && std::getline(fields, value, '\t');) {
      rule.fields[key] = value;
    }
  }
  return rules;
}

struct Control {
  std::mutex mutex;
  std::vector<Rule> rules;
  std::multimap<std::string, const Rule*, std::less<>> faults;  // newest first
  std::set<std::string> opened;
  std::map<const Rule*, bool> claims;
  std::map<std::string, int, std::less<>> live;
  pid_t user = 0;  // the process that has called a stand-in
};

Control& control() {
  static Control state;
  return state;
}

std::unique_lock<std::mutex> lock_control() {
  Control& state = control();
  std::unique_lock lock(state.mutex);
  if (state.user == 0) {
    state.user = ::getpid();
    state.rules = read_rules();
    for (auto rule = state.rules.rbegin(); rule != state.rules.rend(); ++rule) {
      state.faults.emplace(rule->text("fault"), &*rule);
    }
    note("start", "");
  }
  return lock;
}

bool allows(const Rule& rule, std::string_view key, std::string_view value) {
  return !rule.fields.contains(key) || ("," + rule.text(key) + ",").contains("," + std::string(value) + ",");
}

// Workers race for a rule's turns by creating files.
bool claim_turn(const Rule& rule) {
  const auto [claim, is_new] = control().claims.emplace(&rule, !rule.fields.contains("times"));
  for (int turn = 0; is_new && !claim->second && turn < rule.number("times"); ++turn) {
    const auto token = in_directory("turn-" + rule.text("id") + "-" + std::to_string(turn));
    claim->second = bool(dmaready::Descriptor(::open(token.c_str(), O_CREAT | O_EXCL | O_CLOEXEC, 0600)));
  }
  return claim->second;
}

void babble(const Rule& rule, int descriptor) {
  const std::string text =
      rule.fields.contains("text") ? rule.text("text") + "\n" : std::string(1 << 16, 'x');
  const double bytes = rule.number("bytes", 1e18);
  for (std::size_t sent = 0; static_cast<double>(sent) < bytes; sent += text.size()) {
    if (::write(descriptor, text.data(), text.size()) < 0) return;
  }
}

}  // namespace

std::string Rule::text(std::string_view key) const {
  const auto field = fields.find(key);
  return field == fields.end() ? "" : field->second;
}

double Rule::number(std::string_view key, double fallback) const {
  return fields.contains(key) ? std::stod(text(key)) : fallback;
}

std::vector<const Rule*> rules_with(std::string_view key) {
  const auto lock = lock_control();
  std::vector<const Rule*> found;
  for (const Rule& rule : control().rules) {
    if (rule.fields.contains(key)) found.push_back(&rule);
  }
  return found;
}

const Rule* planted(std::string_view fault, Where where) {
  const auto lock = lock_control();
  for (auto [entry, end] = control().faults.equal_range(fault); entry != end; ++entry) {
    const Rule& rule = *entry->second;
    if (rule.fields.contains("device") && !control().opened.contains(rule.text("device"))) continue;
    const auto allowed = [&](const auto& place) { return allows(rule, place.first, place.second); };
    if (std::ranges::all_of(where, allowed) && claim_turn(rule)) return &rule;
  }
  return nullptr;
}

int enter(std::string_view call) {
  const auto here = [call](std::string_view fault) { return planted(fault, {{"at", call}}); };
  if (const Rule* rule = here("delay")) {
    std::this_thread::sleep_for(std::chrono::duration<double>(rule->number("seconds")));
  }
  if (const Rule* rule = here("flood")) babble(*rule, kReplies);
  if (const Rule* rule = here("flood_stdout")) babble(*rule, STDOUT_FILENO);
  if (const Rule* rule = here("rubbish")) ::dprintf(kReplies, "%s\n", rule->text("text").c_str());
  if (const Rule* rule = here("rubbish_stdout")) ::dprintf(STDOUT_FILENO, "%s\n", rule->text("text").c_str());
  if (const Rule* rule = here("exit")) ::syscall(SYS_exit_group, static_cast<int>(rule->number("code")));
  if (const Rule* rule = here("hog")) {
    std::ignore = ::mmap(nullptr, static_cast<std::size_t>(rule->number("bytes")), PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  }
  if (here("crash") != nullptr) std::raise(SIGSEGV);
  if (here("hang") != nullptr) {
    note("hang", call);
    while (true) ::pause();
  }
  const Rule* const error = here("error");
  return error != nullptr ? static_cast<int>(error->number("code")) : 0;
}

void note(std::string_view event, std::string_view value) {
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  const auto path = in_directory("log");
  const dmaready::Descriptor log(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  ::dprintf(log.get(), "%d\t%.6f\t%s\t%s\n", ::getpid(), now.count(), std::string(event).c_str(),
            std::string(value).c_str());
}

void note_opened(std::string_view kind, const std::string& device) {
  const auto lock = lock_control();
  if (control().opened.insert(device).second) note(kind, device);
}

void count(std::string_view object, int change) {
  const auto lock = lock_control();
  control().live[std::string(object)] += change;
}

}  // namespace standin

// The worker leaves this way, so no exit handler would run.
extern "C" void _exit(int status) {
  if (standin::control().user == ::getpid()) {
    const auto lock = standin::lock_control();
    for (const auto& [object, live] : standin::control().live) {
      if (live != 0) standin::note("leak", object);
    }
    standin::note("end", "");
  }
  while (true) ::syscall(SYS_exit_group, status);
}
