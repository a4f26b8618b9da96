#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/clock.h"
#include "core/base/descriptor.h"
#include "core/base/result.h"

namespace dmaready {

// A program that is installed beside this one.
std::filesystem::path find_sibling_program(std::string_view name);

// A child process that is not trusted to end, or to be brief. Destroying it kills it.
class Child {
 public:
  static constexpr std::size_t kMaxAnswer = 4 << 20;
  static constexpr std::size_t kMaxOtherOutput = 64 << 20;

  struct Command {
    std::vector<std::string> words;  // the first is looked up in PATH unless it has a slash
    std::string input;
    int answer_descriptor =
        1;  // what it writes elsewhere on descriptors 1 and 2 is dropped, but for its last line
    std::vector<int> inherited;
  };
  static Result<std::unique_ptr<Child>> start(const Command& command);

  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  enum class ChildOutcome { exited, timed_out, flooded, abandoned };

  // Reads until the child exits. `keep_going` is asked when more of the answer has come, and every 20 ms;
  // it may consume the front of the answer. It is also asked when the descriptor that `also` gives is
  // readable.
  ChildOutcome watch(Seconds limit, const std::function<bool(std::string& answer)>& keep_going,
                     const std::function<int()>& also = {});

  // Kills it and whatever it started. False if it is still there after `timeout`.
  bool stop(Seconds timeout);

  // Writes on the socket that carries its answer. If the child does not read, it is lost.
  void send(std::string_view text);

  pid_t get_pid() const { return pid_; }
  bool has_succeeded() const { return status_ == 0; }
  std::optional<int> get_exit_status() const;  // none unless it has exited by itself
  std::string describe_exit() const;           // "exited with status 1", "died of SIGSEGV"
  std::string get_last_output() const;         // one printable line, or empty

 private:
  Child(pid_t pid, Descriptor answer, Descriptor output);
  bool reap();

  pid_t pid_;
  Descriptor answer_;
  Descriptor output_;
  std::string unread_answer_;
  std::string output_tail_;
  std::optional<int> status_;
};

// What a program prints. Any other ending is an error that quotes its last words.
Result<std::string> capture_output(const std::vector<std::string>& words, Seconds limit);

}  // namespace dmaready
