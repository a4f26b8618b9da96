#pragma once

#include <string>
#include <string_view>

namespace dmaready {

// What ends `dmaready --help`: which command to use when.
std::string_view format_general_help();

// Examples of a command, each under a comment.
std::string get_examples(std::string_view command);

}  // namespace dmaready
