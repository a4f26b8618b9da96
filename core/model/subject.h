#pragma once

#include <compare>
#include <optional>
#include <string>
#include <tuple>

#include "core/model/kinds.h"
#include "core/model/pci_address.h"

namespace dmaready {

// A NIC's port. It is known by its card and number; the name is for display, except on a software device.
struct NicPort {
  std::optional<PciAddress> card;  // none for a software device
  std::string name;                // empty while the card has no RDMA device
  int number = 0;                  // 0 for the whole device

  auto get_identity() const { return std::tuple(card, card ? std::string_view() : name, number); }
  bool is_same_device(const NicPort& other) const {
    return card == other.card && (card || name == other.name);
  }
  bool operator==(const NicPort& other) const { return get_identity() == other.get_identity(); }
  std::strong_ordering operator<=>(const NicPort& other) const {
    return get_identity() <=> other.get_identity();
  }

  // The device's name, or else its address.
  std::string get_label() const { return name.empty() && card ? card->to_string() : name; }
};

// What a finding or a test is about. With no device, it is the node.
struct Subject {
  Check check = Check::kernel;
  std::optional<PciAddress> gpu;
  std::optional<NicPort> port;
  std::string volume;  // the directory under test

  // Whether every device named here is one of `other`'s, where both name one of that sort.
  bool concerns(const Subject& other) const;
  // For people, such as "0000:05:00.0 bnxt_re0:1".
  std::string get_devices() const;

  std::strong_ordering operator<=>(const Subject&) const = default;
  bool operator==(const Subject&) const = default;
};

void to_json(nlohmann::json& out, const Subject& subject);
void from_json(const nlohmann::json& in, Subject& subject);

}  // namespace dmaready
