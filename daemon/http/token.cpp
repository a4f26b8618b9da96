#include "daemon/http/token.h"

#include <openssl/crypto.h>

#include "daemon/config/text_file.h"

namespace dmaready {

Result<std::string> read_control_token(const Settings& settings) {
  constexpr std::size_t kMaxTokenBytes = 4096;
  if (settings.token_file.empty()) return "";
  auto token = read_token_file(settings.token_file, kMaxTokenBytes);
  if (!token) return make_error("token-file: {}", token.error().message);
  return token;
}

bool has_valid_token(std::string_view authorization, const std::string& token) {
  if (token.empty() || (!authorization.starts_with("Bearer ") && !authorization.starts_with("bearer ")))
    return false;
  const std::string offered(trim(authorization.substr(authorization.find(' '))));
  return offered.size() == token.size() && ::CRYPTO_memcmp(offered.data(), token.data(), token.size()) == 0;
}

}  // namespace dmaready
