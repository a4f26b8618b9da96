#include "daemon/config/text_file.h"

#include "core/base/files.h"
#include "core/base/text.h"

namespace dmaready {

Result<std::string> read_text_file(const std::filesystem::path& path, std::size_t limit) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  auto text = read_file(path, limit);
  if (text && text->starts_with(kByteOrderMark)) text->erase(0, kByteOrderMark.size());
  return text;
}

Result<std::string> read_token_file(const std::filesystem::path& path, std::size_t limit) {
  const auto text = read_text_file(path, limit);
  DMAREADY_TRY(text);
  const auto token = trim(*text);
  if (token.empty()) return make_error("{} is empty", path.native());
  if (sanitize_text(token) != token) return make_error("{} is not one line of UTF-8 text", path.native());
  return std::string(token);
}

}  // namespace dmaready
