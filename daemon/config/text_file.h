#pragma once

// Files that a person may have saved from an editor.

#include <cstddef>
#include <filesystem>
#include <string>

#include "core/base/result.h"

namespace dmaready {

// The text, less a byte order mark.
Result<std::string> read_text_file(const std::filesystem::path& path, std::size_t limit);

// A bearer token: one line that an HTTP header can carry. No message quotes it.
Result<std::string> read_token_file(const std::filesystem::path& path, std::size_t limit);

}  // namespace dmaready
