#include "probes/topology/node_memory.h"

#include <algorithm>
#include <concepts>
#include <type_traits>

#include "core/base/json.h"

namespace dmaready {
namespace {

template <class T, class Plain>
concept SameAs = std::same_as<std::remove_const_t<T>, Plain>;

void visit_stored_fields(SameAs<GpuMemory> auto& gpu, const auto& visit) {
  visit("address", gpu.address);
  visit("model", gpu.model);
  visit("vram_bytes", gpu.vram_bytes);
  visit("boot_id", gpu.boot_id);
}

void visit_stored_fields(SameAs<RailMemory> auto& rail, const auto& visit) {
  visit("nic_address", rail.port.card);
  visit("nic", rail.port.name);
  visit("port", rail.port.number);
  visit("interface", rail.interface);
  visit("model", rail.model);
  visit("roce", rail.roce);
  visit("distance", rail.distance);
  visit("gpus", rail.gpus);
  visit("best_bytes_per_second", rail.best_bytes_per_second);
  visit("was_level", rail.was_level);
  visit("excused_up_to", rail.excused_up_to);
  visit("lost_link", rail.lost_link);
  visit("down_since", rail.down_since);
}

void visit_stored_fields(SameAs<CounterMemory> auto& counter, const auto& visit) {
  visit("value", counter.value);
  visit("at", counter.at);
  visit("alarming_rise", counter.alarming_rise);
  visit("alarm_at", counter.alarm_at);
}

void visit_stored_fields(SameAs<PortMemory> auto& port, const auto& visit) {
  visit("was_up", port.was_up);
  visit("excused", port.excused);
  visit("in_pod", port.in_pod);
  visit("handover_at", port.handover_at);
  visit("handover_flaps", port.handover_flaps);
  visit("flaps_seen", port.seen.total);
  visit("flaps_seen_at", port.seen.latest);
  visit("flaps_counted", port.counted.total);
  visit("flaps_counted_at", port.counted.latest);
}

void visit_stored_fields(SameAs<NameplateMemory> auto& known, const auto& visit) {
  visit("slot", known.nameplate.slot);
  visit("serial", known.nameplate.serial);
  visit("read_under", known.read_under);
}

void visit_stored_fields(SameAs<NodeMemory> auto& memory, const auto& visit) {
  visit("machine", memory.machine);
  visit("cards", memory.cards);
  visit("accepted", memory.accepted);
  visit("take_as_found", memory.take_as_found);
  visit("boot_id", memory.boot_id);
  visit("saw_reboot", memory.saw_reboot);
  visit("failures", memory.failures);
}

Json write_fields(const auto& value) {
  Json out = Json::object();
  visit_stored_fields(value, JsonWriter{out});
  return out;
}

// A field that cannot be read keeps its default.
template <class T>
T read_fields(const Json& in) {
  T value;
  visit_stored_fields(value, [&in]<class Field>(const char* key, Field& field) {
    if (in.contains(key)) field = from_json_value<Field>(in[key]).value_or(field);
  });
  return value;
}

Json get_member_or_empty(const Json& in, const char* key) {
  return in.contains(key) && in[key].is_structured() ? in[key] : Json::array();
}

bool has_port(const RailMemory& rail) {
  return rail.port.number > 0 && (rail.port.card || !rail.port.name.empty());
}

}  // namespace

void NodeMemory::begin_boot(std::string id) {
  saw_reboot = !boot_id.empty();
  boot_id = std::move(id);
  counters.clear();
  ports.clear();
  failures.clear();
  for (RailMemory& rail : rails) {
    rail.down_since.reset();
    rail.lost_link = false;
  }
}

void to_json(Json& out, const NodeMemory& memory) {
  out = write_fields(memory);
  for (const GpuMemory& gpu : memory.gpus) out["gpus"].push_back(write_fields(gpu));
  for (const RailMemory& rail : memory.rails) out["rails"].push_back(write_fields(rail));
  for (const auto& [key, counter] : memory.counters) out["counters"][key] = write_fields(counter);
  for (const auto& [key, port] : memory.ports) out["ports"][key] = write_fields(port);
  for (const auto& [key, known] : memory.nameplates) out["nameplates"][key] = write_fields(known);
}

void from_json(const Json& in, NodeMemory& memory) {
  memory = read_fields<NodeMemory>(in);
  for (const Json& gpu : get_member_or_empty(in, "gpus")) {
    if (gpu.contains("address") && from_json_value<PciAddress>(gpu["address"]))
      memory.gpus.push_back(read_fields<GpuMemory>(gpu));
  }
  for (const Json& item : get_member_or_empty(in, "rails")) {
    if (const auto rail = read_fields<RailMemory>(item); has_port(rail)) memory.rails.push_back(rail);
  }
  const Json counters = get_member_or_empty(in, "counters");
  for (const auto& item : counters.items()) {
    if (item.value().contains("value"))
      memory.counters[item.key()] = read_fields<CounterMemory>(item.value());
  }
  const Json ports = get_member_or_empty(in, "ports");
  for (const auto& item : ports.items()) memory.ports[item.key()] = read_fields<PortMemory>(item.value());
  const Json nameplates = get_member_or_empty(in, "nameplates");
  for (const auto& item : nameplates.items())
    memory.nameplates[item.key()] = read_fields<NameplateMemory>(item.value());
}

NodeMemory migrate_node_memory(const Json& in) {
  NodeMemory memory{.boot_id = read_fields<NodeMemory>(in).boot_id};
  for (const Json& gpu : get_member_or_empty(in, "gpus")) {
    if (const auto address = from_json_value<PciAddress>(gpu))
      memory.gpus.push_back({.address = *address, .boot_id = memory.boot_id});
  }
  for (const Json& pair : get_member_or_empty(in, "pairs")) {
    const auto rail = read_fields<RailMemory>(pair);
    if (!has_port(rail) || !pair.contains("gpu")) continue;
    auto known = std::ranges::find(memory.rails, rail.port, &RailMemory::port);
    if (known == memory.rails.end()) known = memory.rails.insert(known, rail);
    if (const auto gpu = from_json_value<PciAddress>(pair["gpu"])) known->gpus.insert(*gpu);
  }
  return memory;
}

}  // namespace dmaready
