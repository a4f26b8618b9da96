#pragma once

#include "probes/topology/matching.h"

namespace dmaready {

// The cards of the kind that serves the GPUs. Spares and storage NICs of that kind are among them.
CardList find_rail_cards(const Hardware& hardware, const GpuList& gpus);

bool has_wildcard(const std::string& pattern);

// Whether an entry of --rails has a wildcard that could match more ports than are here.
bool has_open_pattern(const Hardware& hardware, const ScanOptions& options);

// The cards that --rails declares.
CardList find_declared_cards(const Hardware& hardware, const GpuList& gpus, const ScanOptions& options);

// The highest rate that any of their ports has or had.
double get_best_rate(const CardList& cards);

}  // namespace dmaready
