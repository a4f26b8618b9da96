#include "daemon/output/style.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <format>

#include "core/base/text.h"

namespace dmaready {

bool is_color_enabled() { return ::isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr; }

Style detect_output_style() {
  winsize size{};
  return {is_color_enabled(), ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0U};
}

std::string colorize(std::string_view text, Status status, Style style) {
  if (!style.color) return std::string(text);
  const int code = status == Status::pass ? 32 : status == Status::fail ? 31 : 33;
  return std::format("\x1b[1;{}m{}\x1b[0m", code, text);
}

std::string wrap_text(std::string_view text, std::size_t width, std::size_t indent) {
  std::string lines;
  std::size_t room = width;
  while (width > indent && text.size() > room) {
    auto end = text.rfind(' ', room);
    if (end == std::string_view::npos || end <= text.find_first_not_of(' ')) end = text.find(' ', room);
    if (end == std::string_view::npos) break;
    lines += std::format("{}\n{:{}}", text.substr(0, end), "", indent);
    text.remove_prefix(end + 1);
    room = width - indent;
  }
  return lines += text;
}

std::string format_paragraph(std::string_view text, Style style, std::size_t indent) {
  return wrap_text(std::string(indent, ' ') + sanitize_text(text), style.width, indent + 2) + '\n';
}

}  // namespace dmaready
