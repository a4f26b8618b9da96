#include "core/model/subject.h"

#include <format>

#include "core/base/json.h"
#include "core/base/text.h"

namespace dmaready {

bool Subject::concerns(const Subject& other) const {
  if (gpu && gpu != other.gpu) return false;
  if (!port || !other.port) return true;
  return port->is_same_device(*other.port) && (port->number == 0 || port->number == other.port->number);
}

std::string Subject::get_devices() const {
  std::string text = gpu ? gpu->to_string() : "";
  if (port) text += " " + port->get_label();
  if (port && port->number != 0) text += std::format(":{}", port->number);
  return std::string(trim(text + " " + volume));
}

void to_json(Json& out, const Subject& subject) {
  out["name"] = subject.check;
  if (subject.gpu) out["gpu"] = *subject.gpu;
  if (!subject.volume.empty()) out["volume"] = subject.volume;
  if (!subject.port) return;
  if (!subject.port->name.empty()) out["nic"] = subject.port->name;
  if (subject.port->card) out["nic_address"] = *subject.port->card;
  if (subject.port->number != 0) out["port"] = subject.port->number;
}

void from_json(const Json& in, Subject& subject) {
  subject = {in.at("name").get<Check>()};
  const JsonReader take{in};
  take("gpu", subject.gpu);
  take("volume", subject.volume);
  if (!in.contains("nic") && !in.contains("nic_address")) return;
  NicPort& port = subject.port.emplace();
  take("nic", port.name);
  take("nic_address", port.card);
  take("port", port.number);
}

}  // namespace dmaready
