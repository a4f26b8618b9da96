#pragma once

// The node-by-rail map, which the terminal and the HTML file both draw.

#include <string>
#include <string_view>
#include <vector>

#include "daemon/fleet/view/sections.h"

namespace dmaready::fleet {

inline constexpr std::string_view kMapKey =
    "< slower than like hardware, ! warning, * a job has the GPU and its last pass stands, ? untested";

struct MapCell {
  std::string text;
  char mark = ' ';
  Severity tone = Severity::plain;
};

struct RailMap {
  bool of_fabric = false;
  std::string title;
  NodeList rows;                     // those that need a look come first
  std::size_t notable = 0;           // how many those are
  std::vector<std::string> medians;  // one for each rail

  // Null where the node has no such rail.
  const RailResult* get_result(const Node& node, std::size_t rail) const;
  MapCell get_cell(const Node& node, std::size_t rail) const;
};

// That of loopback, and that of the fabric if any node tests it.
std::vector<RailMap> make_maps(const Fleet& fleet);

}  // namespace dmaready::fleet
