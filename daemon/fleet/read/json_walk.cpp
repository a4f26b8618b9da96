#include "daemon/fleet/read/json_walk.h"

#include <array>
#include <cstdint>

#include <nlohmann/json.hpp>

namespace dmaready {
namespace {

// nlohmann's SAX interface.
class JsonWalker {
 public:
  explicit JsonWalker(const std::function<bool(const JsonItem&)>& visit) : visit_(visit) {}

  static bool null() { return true; }
  static bool boolean(bool /*value*/) { return true; }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return true; }
  bool number_integer(std::int64_t value) { return number(static_cast<double>(value)); }
  bool number_unsigned(std::uint64_t value) { return number(static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*text*/) { return number(value); }
  bool string(std::string& value) { return emit_item(JsonItem::Kind::text, value, 0); }

  bool start_object(std::size_t /*size*/) {
    if (!descend() || !emit_item(JsonItem::Kind::object, {}, 0)) return false;
    ++objects_;
    return true;
  }
  bool key(std::string& name) {
    keys_[objects_ - 1] = name;
    return true;
  }
  bool end_object() {
    --objects_;
    return end_array();
  }
  bool start_array(std::size_t /*size*/) { return descend(); }
  bool end_array() {
    --depth_;
    return true;
  }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const std::exception& /*error*/) {
    return set_error("it is not JSON, or is cut short");
  }

  std::string_view get_error() const { return refusal_; }

 private:
  static constexpr std::size_t kMaxDepth = 32;

  bool set_error(std::string_view why) {
    refusal_ = why;
    return false;
  }
  bool descend() { return ++depth_ <= kMaxDepth || set_error("it is nested too deeply"); }
  bool number(double value) { return emit_item(JsonItem::Kind::number, {}, value); }
  bool emit_item(JsonItem::Kind kind, std::string_view text, double value) {
    return objects_ == 0 || visit_({kind, {keys_.data(), objects_}, text, value}) ||
           set_error("it has too many entries");
  }

  const std::function<bool(const JsonItem&)>& visit_;
  std::array<std::string, kMaxDepth> keys_;
  std::size_t objects_ = 0;
  std::size_t depth_ = 0;
  std::string_view refusal_;
};

}  // namespace

Result<> walk_json(std::string_view document, const std::function<bool(const JsonItem&)>& visit) {
  JsonWalker walker(visit);
  // With an iterator type of its own, the linker cannot swap this file's parser for one built for size.
  const auto* const first = reinterpret_cast<const unsigned char*>(document.data());
  if (nlohmann::json::sax_parse(first, first + document.size(), &walker)) return {};
  return make_error("{}", walker.get_error());
}

}  // namespace dmaready
