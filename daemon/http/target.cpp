#include "daemon/http/target.h"

#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

namespace dmaready {

Result<HttpTarget> parse_target(std::string_view text) {
  const auto url = boost::urls::parse_origin_form(text);
  if (!url) return make_error("the request's target is not a path and a query: {}", url.error().message());
  HttpTarget target{url->path()};
  for (auto parameter : url->params()) {
    if (parameter.has_value || !parameter.key.empty()) {
      target.query.emplace_back(std::move(parameter.key), std::move(parameter.value));
    }
  }
  return target;
}

std::string escape_url(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars);
}

}  // namespace dmaready
