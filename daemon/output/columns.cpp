#include "daemon/output/columns.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "core/base/text.h"

namespace dmaready {

std::string format_columns(const std::vector<Row>& rows) {
  std::vector<std::string> lines(rows.size());
  for (std::size_t column = 0; !rows.empty() && column < rows.front().size(); ++column) {
    const auto cell = [column](const Row& row) {
      return column < row.size() ? sanitize_text(row[column]) : "";
    };
    std::size_t width = cell(rows.front()).size();
    bool used = false;
    bool numeric = true;
    for (std::size_t row = 1; row < rows.size(); ++row) {
      const std::string text = cell(rows[row]);
      width = std::max(width, text.size());
      used = used || !text.empty();
      numeric = numeric && text.find_first_not_of("0123456789.%-") == std::string::npos;
    }
    if (!used) continue;
    for (auto&& [line, row] : std::views::zip(lines, rows)) {
      line += numeric ? std::format("{:>{}}  ", cell(row), width) : std::format("{:<{}}  ", cell(row), width);
    }
  }
  std::string table;
  for (auto& line : lines) {
    line.erase(line.find_last_not_of(' ') + 1);
    if (!line.empty()) table += line + '\n';
  }
  return table;
}

}  // namespace dmaready
