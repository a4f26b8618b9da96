#pragma once

#include <future>
#include <thread>
#include <utility>

namespace dmaready {

// Like std::async, but dropping the future does not wait for a vendor call that may never return.
// `work` must own all that it uses.
template <class WorkerFunction>
auto start_in_background(WorkerFunction work) {
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

}  // namespace dmaready
