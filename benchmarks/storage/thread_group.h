#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace dmaready {

// Threads that last from one piece of work to the next, since GPU runtimes keep costly state for each.
class ThreadGroup {
 public:
  explicit ThreadGroup(std::size_t size);

  // Runs `work` on every thread at once, passing each its number, and waits for them all.
  void run(const std::function<void(std::size_t)>& work);

 private:
  void serve(const std::stop_token& stop, std::size_t number);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::condition_variable finished_;
  const std::function<void(std::size_t)>* work_ = nullptr;
  std::size_t turn_ = 0;
  std::size_t working_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace dmaready
