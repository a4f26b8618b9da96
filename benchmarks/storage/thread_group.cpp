#include "benchmarks/storage/thread_group.h"

namespace dmaready {

ThreadGroup::ThreadGroup(std::size_t size) {
  for (std::size_t number = 0; number < size; ++number) {
    threads_.emplace_back([this, number](const std::stop_token& stop) { serve(stop, number); });
  }
}

void ThreadGroup::run(const std::function<void(std::size_t)>& work) {
  std::unique_lock lock(mutex_);
  work_ = &work;
  working_ = threads_.size();
  ++turn_;
  changed_.notify_all();
  finished_.wait(lock, [this] { return working_ == 0; });
}

void ThreadGroup::serve(const std::stop_token& stop, std::size_t number) {
  std::unique_lock lock(mutex_);
  for (std::size_t done = 0; changed_.wait(lock, stop, [&] { return turn_ > done; }); ++done) {
    lock.unlock();
    (*work_)(number);
    lock.lock();
    if (--working_ == 0) finished_.notify_one();
  }
}

}  // namespace dmaready
