#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "core/model/problem.h"

namespace dmaready {

// The default suits a file or a pipe, where a sentence stays on one line for grep.
struct Style {
  bool color = false;
  std::size_t width = 0;  // at which sentences wrap; 0 for never
};

// What suits standard output.
Style detect_output_style();
bool is_color_enabled();

// Green for a pass, red for a failure, and otherwise yellow.
std::string colorize(std::string_view text, Status status, Style style);

// Breaks `text` at spaces into lines of at most `width`, where its words allow; 0 never breaks. Each line but
// the first begins with `indent` spaces.
std::string wrap_text(std::string_view text, std::size_t width, std::size_t indent = 0);

// Text that may come from outside, made printable, indented and wrapped. It ends in a line break.
std::string format_paragraph(std::string_view text, Style style, std::size_t indent = 0);

}  // namespace dmaready
