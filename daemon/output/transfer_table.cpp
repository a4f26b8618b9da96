#include "daemon/output/transfer_table.h"

#include <algorithm>
#include <format>

#include "core/base/text.h"
#include "core/model/device_names.h"
#include "daemon/output/columns.h"

namespace dmaready {
namespace {

enum TransferColumn { kGpu, kDevice, kMode, kInward, kOutward, kControl, kDirect, kStatus, kAge, kColumns };

std::string format_age(const Finding& finding) {
  using namespace std::chrono;
  const auto age =
      floor<minutes>(finding.measured_at ? ClockReading::now().time - *finding.measured_at : seconds(0));
  if (age < minutes(1)) return "";
  if (age >= days(2)) return std::format("{} days", floor<days>(age).count());
  return age < hours(2) ? std::format("{} min", age.count()) : std::format("{} h", floor<hours>(age).count());
}

std::string format_figure(const Finding& finding, bool with_gigabits) {
  if (!finding.measurement) return "-";
  const double gigabytes = *finding.get_rate() / kGigabyte;
  if (!with_gigabits) return format_significant(gigabytes);
  const double gigabits = gigabytes * 8;
  return std::format("{} ({})", format_significant(gigabytes),
                     gigabytes < 10 ? format_significant(gigabits) : std::format("{:.0f}", gigabits));
}

Row make_empty_row(const Finding& finding, const Inventory& inventory) {
  const Subject& subject = finding.subject;
  Row row(kColumns);
  const Gpu* gpu = inventory.find_gpu(*subject.gpu);
  row[kGpu] = gpu != nullptr ? std::to_string(gpu->index) : subject.gpu->to_string();
  row[kDevice] = subject.port ? format_port_name(inventory, *subject.port) : subject.volume;
  if (finding.mode) row[kMode] = get_name(*finding.mode);
  row[kInward] = row[kOutward] = "-";
  return row;
}

void fill_row(Row& row, const Finding& finding, const TransferColumns& columns) {
  row[finding.direction == columns.outward_direction ? kOutward : kInward] =
      format_figure(finding, columns.with_gigabits);
  if (finding.direct && (row[kDirect].empty() || finding.direct != Tristate::yes))
    row[kDirect] = get_name(*finding.direct);
  if (row[kStatus].empty() || finding.problem) row[kStatus] = get_name(finding.get_status());
  row[kAge] = format_age(finding);
}

}  // namespace

std::string format_transfer_table(const Findings& findings, const Inventory& inventory,
                                  const TransferColumns& columns) {
  std::vector<Row> rows = {{"GPU", std::string(columns.device), "MODE", std::string(columns.inward),
                            std::string(columns.outward), "HOST", "DIRECT", "STATUS", "AGE"}};
  Findings own;
  std::ranges::copy_if(findings, std::back_inserter(own), [&columns](const Finding& one) {
    return one.subject.check == columns.check && one.subject.gpu && (one.mode || !one.is_working());
  });
  // A failure comes last, and so has the last word in its row.
  std::ranges::stable_sort(own, {}, [](const Finding& one) {
    return std::pair(one.subject.gpu, one.get_status() == Status::fail);
  });

  for (const Finding& finding : own) {
    const auto figure_beside = [&](bool control) {
      return std::ranges::find_if(own, [&](const Finding& one) {
        return one.subject == finding.subject && (one.mode == columns.control) == control && one.measurement;
      });
    };
    const bool absent_spare = columns.control && finding.get_status() == Status::unsupported &&
                              std::ranges::any_of(own, [&](const Finding& one) {
                                return one.subject == finding.subject && one.mode != columns.control &&
                                       one.get_status() != Status::unsupported;
                              });
    // A result that stands shows its age instead.
    const bool only_waits =
        !finding.mode && finding.get_status() == Status::skipped && figure_beside(false) != own.end();
    if (absent_spare || only_waits ||
        (finding.mode && finding.mode == columns.control && finding.is_working()))
      continue;

    Row fresh = make_empty_row(finding, inventory);
    if (const auto control = figure_beside(true); control != own.end())
      fresh[kControl] = format_figure(*control, false);
    const auto row = std::ranges::find_if(
        rows, [&](const Row& old) { return std::equal(old.begin(), old.begin() + kInward, fresh.begin()); });
    fill_row(row != rows.end() ? *row : rows.emplace_back(fresh), finding, columns);
  }
  return rows.size() > 1 ? std::format("{}\n{}", columns.title, format_columns(rows)) : "";
}

}  // namespace dmaready
