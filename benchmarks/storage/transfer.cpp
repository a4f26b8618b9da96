#include "benchmarks/storage/transfer.h"

#include <algorithm>
#include <array>
#include <format>

#include "benchmarks/storage/file_api.h"
#include "core/base/result.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

struct LibraryStatus {
  int code;
  std::string_view text;
  bool refusal;  // with fallback forbidden, it means that there is no direct path
};

// cuFile does not export its texts, and hipFile has renamed the call that does.
constexpr auto kLibraryStatuses = std::to_array<LibraryStatus>({
    {5001, "the driver is not loaded", true},
    {5004, "the driver's version does not match", true},
    {5007, "the platform is not supported", true},
    {5008, "the file is not supported", true},
    {5009, "the GPU is not supported", true},
    {5010, "storage driver error", false},
    {5011, "GPU runtime error", false},
    {5012, "invalid GPU pointer", false},
    {5013, "invalid memory type", false},
    {5016, "more than may be pinned", false},
    {5018, "the file's type is not supported", true},
    {5019, "the file's flags are not supported", true},
    {5020, "the file lacks O_DIRECT", true},
    {5022, "invalid argument", false},
    {5025, "permission denied", false},
    {5027, "the file is not registered", true},
    {5029, "the GPU was not found", false},
    {5030, "no path takes the request", true},
    {5031, "the file could not be opened again", false},
    {5033, "the driver did not start", true},
    {5034, "disabled by configuration", true},
    {5036, "GPU memory could not be pinned", false},
});

}  // namespace

Problem make_volume_problem(std::string_view operation, int code) {
  std::string message = make_system_error(operation, code).error().message;
  if (code == ENOSPC || code == EDQUOT) return {Status::skipped, Reason::volume_full, std::move(message)};
  const auto io_error = [&](const char* fix, Fault whose) {
    return Problem{Status::fail, Reason::io_error, std::move(message), fix, whose};
  };
  switch (code) {
    case EACCES:
    case EPERM:
      return io_error("Let dmaready's user write to the directory.", Fault::container);
    case EFBIG:
    case EMFILE:
      return io_error("Raise this process's limits on file size and open files.", Fault::container);
    case ENOENT:
    case ENOTDIR:
      return io_error("Mount the volume, or correct the directory's name.", Fault::host);
    case EROFS:
      return io_error(
          "Read dmesg for disk errors, and check that the volume is mounted writable for dmaready.",
          Fault::host);
    default:
      return io_error("", Fault::host);
  }
}

Problem make_library_problem(std::string_view operation, int status) {
  const auto* const known = std::ranges::find(kLibraryStatuses, status, &LibraryStatus::code);
  const char* const unknown = status > FileApi::kFirstError ? "error" : "GPU runtime error";
  std::string message = known == kLibraryStatuses.end()
                            ? std::format("{}: {} {}", operation, unknown, status)
                            : std::format("{}: {} ({})", operation, known->text, status);
  if (known != kLibraryStatuses.end() && known->refusal)
    return {Status::unsupported, Reason::storage_bounced, std::move(message)};
  return {Status::fail, Reason::io_error, std::move(message),
          "Read dmesg for GPU and disk errors, and check that the storage library suits the GPU's driver."};
}

Problem make_transfer_problem(std::string_view call, bool library, CallResult result, std::size_t bytes,
                              std::uint64_t offset) {
  const auto [value, code] = result;
  const auto operation = std::format("{} of {} at {}", call, format_bytes(bytes), offset);
  if (value >= 0) return {Status::fail, Reason::io_error, std::format("{} returned {}", operation, value)};
  if (value != -1 || code == 0) return make_library_problem(operation, static_cast<int>(-value));
  Problem problem = make_volume_problem(operation, code);
  if (!library || (code != ENODEV && code != ENOTTY && code != EREMOTEIO && code != EOPNOTSUPP))
    return problem;
  return {Status::unsupported, Reason::storage_bounced,
          problem.message + (code == ENOTTY ? " (the GPU driver has no storage interface)"
                                            : " (the kernel refused this GPU, drive or route)")};
}

}  // namespace dmaready
