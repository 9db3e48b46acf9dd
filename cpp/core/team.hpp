#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "core/memory.hpp"

namespace prl {

// The threads of one call. They start on first need and end with the call, so a fork never inherits any.
class Team {
 public:
  // `interrupt_check` runs on the calling thread now and then, and cancels the call by throwing.
  Team(int threads, std::function<void()> interrupt_check);
  ~Team();

  // How many equal parts, at most one a thread, `work` units are worth splitting into.
  Count parts(Count work, Count grain = 1 << 17) const { return std::clamp<Count>(work / grain, 1, size_); }

  // Throws if the call was cancelled. Any thread may call it.
  void check();

  template <class Task>
  void run(Count tasks, const Task& task) {
    if (tasks > 1 && size_ > 1) return share(tasks, std::cref(task));
    for (Count i = 0; i < tasks; ++i) {
      if (i > 0) check();
      task(i);
    }
  }

  // Calls `body(begin, end)` on pieces of [0, n) that do not depend on the number of threads.
  template <class Body>
  void ranges(Count n, Count grain, const Body& body) {
    run((n + grain - 1) / grain, [&](Count i) { body(i * grain, std::min(n, (i + 1) * grain)); });
  }

  // The same, folding the pieces' results in their order.
  template <class T, class Body, class Fold>
  T reduce(Count n, Count grain, T total, const Body& body, const Fold& fold) {
    if (n <= grain) return fold(total, body(Count{0}, n));
    std::vector<T> results((n + grain - 1) / grain);
    ranges(n, grain, [&](Count begin, Count end) { results[begin / grain] = body(begin, end); });
    for (const T& result : results) total = fold(total, result);
    return total;
  }

 private:
  void share(Count tasks, const std::function<void(Count)>& task);
  void serve();
  void take_tasks();
  void keep_failure();

  int size_;
  std::function<void()> interrupt_check_;
  std::thread::id caller_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
  std::vector<std::thread> workers_;
  std::mutex mutex_;
  std::condition_variable wake_, done_;
  const std::function<void(Count)>* task_ = nullptr;
  std::atomic<Count> unclaimed_{0}, unfinished_{0};
  Count tasks_ = 0;
  std::atomic<bool> stopping_{false};
  std::exception_ptr failure_;
};

// Checks for cancellation once enough work has been done since the last check.
class CancellationPoll {
 public:
  explicit CancellationPoll(Team& team) : team_(team) {}

  void operator()(Count work = 1) {
    pending_ += work;
    if (pending_ < 1 << 16) return;
    pending_ = 0;
    team_.check();
  }

 private:
  Team& team_;
  Count pending_ = 0;
};

inline constexpr auto larger = [](auto a, auto b) { return a < b ? b : a; };
inline constexpr auto smaller = [](auto a, auto b) { return b < a ? b : a; };

}  // namespace prl
