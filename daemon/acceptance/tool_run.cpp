#include "daemon/acceptance/tool_run.h"

#include <algorithm>
#include <format>
#include <utility>

#include "core/base/join.h"
#include "core/base/text.h"
#include "daemon/acceptance/launcher.h"
#include "daemon/cli/acceptance.h"

namespace dmaready {
namespace {

constexpr Seconds kFinalOutputTimeout{1};
constexpr std::size_t kMaxErrorLength = 400;

// The lines before any JSON, each once: fio's threads all say the same.
std::string extract_error_text(std::string_view output) {
  std::vector<std::string_view> lines;
  for (const auto line : split(output.substr(0, 16 * kMaxErrorLength), '\n')) {
    if (line == "{") break;
    if (!std::ranges::contains(lines, line)) lines.push_back(line);
  }
  return sanitize_text(join_strings(lines, " / ").substr(0, kMaxErrorLength));
}

}  // namespace

Result<ToolRun::Process*> ToolRun::start(Job job, const std::vector<std::string>& words) {
  // The filter on render nodes would not survive the exec. Without it, the GPU is chosen by its selector.
  for (GpuTarget& gpu : job.gpus) gpu.render_nodes.clear();
  Child::Command command{{find_sibling_program(kAcceptanceName), std::string(kBecomeFlag)},
                         encode(job),
                         kChannelDescriptor,
                         watch_.locks};
  command.words.append_range(words);
  auto child = Child::start(command);
  DMAREADY_TRY(child);
  if (gpu_pid_ == 0 || !job.gpus.empty()) gpu_pid_ = (*child)->get_pid();
  processes_.push_back({std::move(*child), join_strings(words, " ")});
  return &processes_.back();
}

void ToolRun::handle_output(Process& process, std::string& answer) {
  // Until the tool has begun, a whole line may be a reply.
  while (process.output.empty()) {
    const auto end = answer.find('\n');
    if (end == std::string::npos && answer.starts_with('{')) return;
    const auto reply = decode_reply(std::string_view(answer).substr(0, end));
    if (!reply) break;
    if (const auto* const deferral = std::get_if<Deferral>(&*reply)) deferral_ = *deferral;
    if (const auto* const observed = std::get_if<Observation>(&*reply);
        observed != nullptr && observed->problem)
      deferral_ = Deferral{*observed->problem};
    answer.erase(0, end + 1);
  }
  process.output += std::exchange(answer, {});
}

Result<> ToolRun::await(Process& process, const std::function<bool()>& enough) {
  const auto ending = process.child->watch(deadline_ - BootClock::now(), [&](std::string& answer) {
    handle_output(process, answer);
    if (!deferral_) deferral_ = watch_.should_yield(gpu_pid_);
    return !deferral_ && !(enough && enough());
  });
  if (deferral_) return make_error("{}", deferral_->why.message);
  if (ending == Child::ChildOutcome::timed_out)
    return make_error("killed after {:g} s", watch_.limit.count());
  if (ending == Child::ChildOutcome::flooded) return make_error("printed too much");
  if (ending == Child::ChildOutcome::exited && (enough || !process.child->has_succeeded()))
    return make_error("{}", process.child->describe_exit());
  return {};
}

WorkerRun ToolRun::finish() {
  WorkerRun run;
  for (Process& process : processes_) {
    process.child->watch(kFinalOutputTimeout, [&](std::string& answer) {
      handle_output(process, answer);
      return !deferral_;
    });
    if (process.child->stop(kKillTimeout)) continue;
    run.observations = {Observation{.problem = make_stuck_problem(*process.child)}};
    run.stuck = std::move(process.child);
  }
  if (!run.stuck) run.deferral = deferral_;
  return run;
}

std::string ToolRun::get_transcript() const {
  std::string text;
  for (const Process& process : processes_) {
    text += std::format("$ {}\n{}\n[{}]\n\n", process.command, trim(process.output),
                        process.child ? process.child->describe_exit() : "has not ended");
  }
  return text;
}

std::string ToolRun::get_error_text() const {
  std::string text;
  for (const Process& process : processes_) {
    if (const auto said = extract_error_text(process.output); !said.empty()) text += "; " + said;
  }
  return text;
}

}  // namespace dmaready
