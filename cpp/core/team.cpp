#include "core/team.hpp"

#include <system_error>

namespace prl {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct Cancelled {};

// Waking a sleeping thread takes as long as a small sweep, so wait busily for a moment first.
template <class Ready>
bool spin_until(const Ready& ready) {
  for (const auto deadline = Clock::now() + 300us; !ready(); std::this_thread::yield()) {
    if (Clock::now() > deadline) return false;
  }
  return true;
}

}  // namespace

Team::Team(int threads, std::function<void()> interrupt_check)
    : size_(std::max(threads, 1)), interrupt_check_(std::move(interrupt_check)) {}

Team::~Team() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (auto& worker : workers_) worker.join();
}

void Team::check() {
  if (stopping_) throw Cancelled{};
  if (std::this_thread::get_id() != caller_ || Clock::now() - last_poll_ < 40ms) return;
  interrupt_check_();
  last_poll_ = Clock::now();
}

void Team::share(Count tasks, const std::function<void(Count)>& task) {
  try {
    while (length(workers_) + 1 < std::min<Count>(size_, tasks)) workers_.emplace_back([this] { serve(); });
  } catch (const std::system_error&) {
    // The threads that did start take all the tasks.
  }
  {
    const std::lock_guard lock(mutex_);
    task_ = &task;
    tasks_ = tasks;
    unfinished_ = tasks;
    unclaimed_ = tasks;
  }
  wake_.notify_all();
  take_tasks();
  const auto finished = [this] { return unfinished_ == 0; };
  while (!spin_until(finished)) {
    try {
      check();
    } catch (...) {
      keep_failure();
    }
    std::unique_lock lock(mutex_);
    done_.wait_for(lock, 20ms, finished);
  }
  if (stopping_) std::rethrow_exception(failure_);
}

void Team::serve() {
  const auto needed = [this] { return unclaimed_ > 0 || stopping_; };
  while (!stopping_) {
    if (!spin_until(needed)) {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, needed);
    }
    take_tasks();
  }
}

void Team::take_tasks() {
  for (Count left = unclaimed_; left > 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    try {
      check();
      (*task_)(tasks_ - left);
    } catch (...) {
      keep_failure();
    }
    if (--unfinished_ == 0) {
      const std::lock_guard lock(mutex_);
      done_.notify_one();
    }
    left = unclaimed_;
  }
}

void Team::keep_failure() {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = std::current_exception();
  stopping_ = true;
}

}  // namespace prl
