#include "daemon/bundle/snapshot.h"

#include <unistd.h>

#include <cstdio>
#include <format>
#include <print>

#include "core/base/shell.h"
#include "daemon/cli/command.h"
#include "daemon/run/once.h"

namespace dmaready {
namespace {

std::string quote_if_needed(const std::string& text) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+:,./";
  return text.find_first_not_of(kPlain) == std::string::npos ? text : quote_for_shell(text);
}

// The command line notices a write that fails.
Result<> print_archive(const Bundle& bundle) {
  return bundle.pack().transform(
      [](const std::string& bytes) { std::fwrite(bytes.data(), 1, bytes.size(), stdout); });
}

int save_snapshot(const std::string& file, const Settings& settings, const Kinds& kinds) {
  const bool to_stdout = file == "-";
  if (to_stdout && ::isatty(STDOUT_FILENO) != 0)
    return report_error(kExitUsage,
                        "standard output is a terminal; redirect it, and leave -t off ssh or kubectl exec");
  if (const auto place = to_stdout ? Result<>() : check_archive_path(file); !place)
    return report_error(kExitUsage, place.error().message);
  scan_once(settings, get_all_checks());  // gives up on a hung read, which the capture cannot
  const Snapshot snapshot = take_snapshot(settings, kinds);
  const auto written = to_stdout ? print_archive(snapshot.bundle) : snapshot.bundle.save(file);
  if (!written) return report_error(kExitNo, "cannot write the snapshot: " + written.error().message);
  // tar would take a name with a colon for another host's file.
  std::print(to_stdout ? stderr : stdout,
             "{}It records:\n  {}To read its summary:\n  tar -xzO ./dmaready/summary.txt < {}\n",
             to_stdout ? "Wrote the snapshot. " : std::format("Saved {}. ", sanitize_text(file)),
             snapshot.verdict, to_stdout ? "FILE" : sanitize_text(quote_if_needed(file)));
  return kExitYes;
}

}  // namespace

Option make_snapshot_option(std::string& directory) {
  return {"snapshot", "DIR", "", "Show what this unpacked snapshot recorded, and ask no daemon",
          store(directory, make_directory_path_parser())};
}

Command make_snapshot_command(const Kinds& kinds) {
  const auto file = std::make_shared<std::string>();
  return {"snapshot",
          "Save what a vendor asks for: the verdict, counters, serials, versions and kernel log",
          {SettingGroup::host, SettingGroup::state},
          {make_file_argument("The gzipped tar to write, or - for standard output", *file)},
          [file, kinds](const Settings& settings) { return save_snapshot(*file, settings, kinds); }};
}

}  // namespace dmaready
