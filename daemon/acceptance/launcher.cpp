#include "daemon/acceptance/launcher.h"

#include <unistd.h>

#include <algorithm>
#include <expected>
#include <vector>

#include "benchmarks/start.h"
#include "benchmarks/storage/scratch_file.h"
#include "benchmarks/storage/storage_library.h"

namespace dmaready {
namespace {

struct ToolFile {
  ScratchFile file;
  ScratchName name;
};

Problem make_launch_problem(std::string_view operation) {
  return {Status::skipped, Reason::worker_not_started, make_system_error(operation).error().message};
}

Attempt<std::vector<ToolFile>> open_tool_files(const Job& job) {
  std::vector<ToolFile> files;
  const auto* const test = std::get_if<StorageJob>(&job.test);
  if (test == nullptr) return files;
  const bool named =
      test->modes.front() != StorageMode::posix && StorageLibrary::needs_file_names(job.gpus.front().vendor);
  for (int thread = 0; thread < test->threads; ++thread) {
    auto file = ScratchFile::create(*test, named);
    DMAREADY_TRY(file);
    auto lent = file->share_descriptor();
    DMAREADY_TRY(lent);
    // The second copy carries the file's lock across the exec.
    if (::dup2(lent->first, kFirstToolFile + thread) < 0 || ::dup(file->get_descriptor()) < 0) {
      return std::unexpected(make_launch_problem("dup"));
    }
    files.push_back({std::move(*file), std::move(lent->second)});
  }
  return files;
}

}  // namespace

int exec_tool(char** words) {
  return receive_job([words](const Job& job, Channel& channel) {
    const auto files = open_tool_files(job);
    if (!files) return channel.report({.problem = files.error()});
    ::dup2(kChannelDescriptor, STDOUT_FILENO);
    ::dup2(kChannelDescriptor, STDERR_FILENO);
    ::execvp(words[0], words);
    channel.report({.problem = make_launch_problem(words[0])});
  });
}

}  // namespace dmaready
