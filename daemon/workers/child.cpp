#include "daemon/workers/child.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <format>
#include <thread>

#include "core/base/text.h"

namespace dmaready {
namespace {

using ChildClock = std::chrono::steady_clock;
constexpr int kWatchMilliseconds = 20;
constexpr std::chrono::microseconds kReapPause{250};
constexpr std::size_t kOutputKept = 400;

// The reading end, then the writing end.
Result<std::array<Descriptor, 2>> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return make_system_error("pipe");
  return std::array{Descriptor(ends[0]), Descriptor(ends[1])};
}

Result<std::array<Descriptor, 2>> make_socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return make_system_error("socketpair");
  return std::array{Descriptor(ends[0]), Descriptor(ends[1])};
}

// A file rather than a pipe, so that a child that never reads cannot block us.
Result<Descriptor> make_input(std::string_view text) {
  Descriptor file(::memfd_create("input", MFD_CLOEXEC));
  if (!file || ::pwrite(file.get(), text.data(), text.size(), 0) != static_cast<ssize_t>(text.size())) {
    return make_system_error("memfd");
  }
  return file;
}

// `descriptors` become the child's 0, 1, 2, ...
Result<pid_t> spawn(std::vector<std::string> words, const std::vector<int>& descriptors) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)> actions_owner(
      &actions, ::posix_spawn_file_actions_destroy);
  // Copies above the targets, so that placing one cannot overwrite the source of another.
  std::vector<Descriptor> copies;
  for (const int descriptor : descriptors) {
    copies.emplace_back(::fcntl(descriptor, F_DUPFD_CLOEXEC, static_cast<int>(descriptors.size())));
    if (!copies.back()) return make_system_error("dup");
    ::posix_spawn_file_actions_adddup2(&actions, copies.back().get(), static_cast<int>(copies.size()) - 1);
  }
  // Asio's sockets are not close-on-exec, and a stuck worker must not keep our port.
  ::posix_spawn_file_actions_addclosefrom_np(&actions, static_cast<int>(descriptors.size()));

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  const std::unique_ptr<posix_spawnattr_t, int (*)(posix_spawnattr_t*)> attributes_owner(
      &attributes, ::posix_spawnattr_destroy);
  sigset_t signals;
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, argv.front(), &actions, &attributes, argv.data(), environ);
  if (error != 0) return make_system_error("starting " + words.front(), error);
  return pid;
}

// Appends what is ready, and closes the pipe at its end.
std::size_t drain(Descriptor& pipe, short events, std::string& to) {
  if (events == 0) return 0;
  std::array<char, 16384> chunk;
  const ssize_t count = ::read(pipe.get(), chunk.data(), chunk.size());
  if (count == 0 || (count < 0 && errno != EINTR)) pipe = Descriptor();
  if (count <= 0) return 0;
  to.append(chunk.data(), static_cast<std::size_t>(count));
  return static_cast<std::size_t>(count);
}

}  // namespace

std::filesystem::path find_sibling_program(std::string_view name) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename(name);
}

Result<std::unique_ptr<Child>> Child::start(const Command& command) {
  const auto input = make_input(command.input);
  DMAREADY_TRY(input);
  auto answer = make_socket_pair();
  DMAREADY_TRY(answer);
  auto output = make_pipe();
  DMAREADY_TRY(output);
  std::vector<int> descriptors(4, (*output)[1].get());
  descriptors[0] = input->get();
  descriptors.at(static_cast<std::size_t>(command.answer_descriptor)) = (*answer)[1].get();
  descriptors.append_range(command.inherited);
  const auto pid = spawn(command.words, descriptors);
  DMAREADY_TRY(pid);
  return std::unique_ptr<Child>(new Child(*pid, std::move((*answer)[0]), std::move((*output)[0])));
}

Child::Child(pid_t pid, Descriptor answer, Descriptor output)
    : pid_(pid), answer_(std::move(answer)), output_(std::move(output)) {}

Child::~Child() { stop(Seconds(1)); }

Child::ChildOutcome Child::watch(Seconds limit, const std::function<bool(std::string&)>& keep_going,
                                 const std::function<int()>& also) {
  const auto deadline = ChildClock::now() + limit;
  std::size_t answer_bytes = 0;
  std::size_t output_bytes = 0;
  for (bool exited = status_.has_value();; exited = reap()) {
    std::array<pollfd, 3> pipes = {
        {{answer_.get(), POLLIN, 0}, {output_.get(), POLLIN, 0}, {also && !exited ? also() : -1, POLLIN, 0}}};
    const bool open = answer_ || output_;
    if (!open && !exited) std::this_thread::sleep_for(kReapPause);
    const int ready = ::poll(pipes.data(), pipes.size(), open && !exited ? kWatchMilliseconds : 0);
    if (exited && ready == 0) return ChildOutcome::exited;
    answer_bytes += drain(answer_, pipes[0].revents, unread_answer_);
    output_bytes += drain(output_, pipes[1].revents, output_tail_);
    output_tail_.erase(0, output_tail_.size() - std::min(output_tail_.size(), kOutputKept));
    if (answer_bytes > kMaxAnswer || output_bytes > kMaxOtherOutput) return ChildOutcome::flooded;
    if (!keep_going(unread_answer_)) return ChildOutcome::abandoned;
    if (!exited && ChildClock::now() > deadline) return ChildOutcome::timed_out;
  }
}

bool Child::reap() {
  siginfo_t info{};
  if (status_ || ::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
      info.si_pid == 0) {
    return status_.has_value();
  }
  // Until it is reaped its id still names its own group, and no stranger's.
  ::kill(-pid_, SIGKILL);
  ::waitpid(pid_, &status_.emplace(), 0);
  return true;
}

bool Child::stop(Seconds timeout) {
  if (!status_) ::kill(-pid_, SIGKILL);
  const auto deadline = ChildClock::now() + timeout;
  for (auto pause = kReapPause; !reap(); pause = std::min(pause * 2, 40 * kReapPause)) {
    if (ChildClock::now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

void Child::send(std::string_view text) {
  ::send(answer_.get(), text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::optional<int> Child::get_exit_status() const {
  return status_ && WIFEXITED(*status_) ? std::optional(WEXITSTATUS(*status_)) : std::nullopt;
}

std::string Child::describe_exit() const {
  if (!status_) return "has not ended";
  if (WIFEXITED(*status_)) return std::format("exited with status {}", WEXITSTATUS(*status_));
  const char* const name = ::sigabbrev_np(WTERMSIG(*status_));
  return name != nullptr ? std::format("died of SIG{}", name)
                         : std::format("died of signal {}", WTERMSIG(*status_));
}

std::string Child::get_last_output() const {
  const auto lines = split(output_tail_, '\n');
  return lines.empty() ? "" : sanitize_text(lines.back());
}

Result<std::string> capture_output(const std::vector<std::string>& words, Seconds limit) {
  const auto child = Child::start({words});
  DMAREADY_TRY(child);
  std::string output;
  const auto ending = (*child)->watch(limit, [&output](std::string& answer) {
    output += std::exchange(answer, {});
    return true;
  });
  const auto name = std::filesystem::path(words.front()).filename().native();
  if (ending == Child::ChildOutcome::timed_out)
    return make_error("{} gave no answer in {:g} s", name, limit.count());
  if (ending == Child::ChildOutcome::flooded) return make_error("{} printed too much", name);
  if (!(*child)->has_succeeded())
    return make_error("{} {}: {}", name, (*child)->describe_exit(), (*child)->get_last_output());
  return output;
}

}  // namespace dmaready
