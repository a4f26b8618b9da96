#pragma once

#include "probes/topology/matching.h"

namespace dmaready {

// Where nearly every GPU has its card on its own switch, a card elsewhere does not stand in for a GPU that is
// placed like them.
void drop_placeholders(Matches& matches, const GpuList& gpus);

// The GPUs that got no card, if that makes them unlike their siblings.
GpuList find_gpus_without_their_card(const Hardware& hardware, const GpuList& gpus, const Matches& matches,
                                     const CardList& cards);

// A card that serves no GPU in each place that is like the others but for a missing GPU.
CardList find_cards_without_their_gpu(const GpuList& gpus, const Matches& matches, const CardList& cards);

}  // namespace dmaready
