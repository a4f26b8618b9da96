// A GPU's command processor (AQL) and copy engines (SDMA). They run no GPU code: they recognise the
// runtime's own copy kernels, and end the process at anything else. Call with the process's lock held.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "tests/rigs/kfd/process.h"

namespace kfd {

// Each runs one packet; false if there is none, or it must wait.
bool step_aql(Queue& queue);
bool step_sdma(Queue& queue);

template <class T>
T field(const std::byte* from, std::size_t offset) {
  T value{};
  std::memcpy(&value, from + offset, sizeof value);
  return value;
}

// A word that the runtime's threads share with the engine.
template <class T>
std::atomic_ref<T> cell(const Queue& queue, std::uint64_t address) {
  return std::atomic_ref(*reinterpret_cast<T*>(process().reach(queue.gpu_id, address, sizeof(T))));
}

inline void copy(const Queue& queue, std::uint64_t to, std::uint64_t from, std::uint64_t bytes) {
  if (bytes == 0) return;
  std::memmove(process().reach(queue.gpu_id, to, bytes), process().reach(queue.gpu_id, from, bytes), bytes);
}

}  // namespace kfd
