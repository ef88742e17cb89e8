#pragma once

#include <algorithm>
#include <chrono>

namespace headrace {

// When to try again: the pause doubles with each failure in a row.
class Backoff {
 public:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  Backoff(Seconds first, Seconds longest) : first_(first), longest_(longest), pause_(first) {}

  [[nodiscard]] bool due() const { return Clock::now() >= due_; }
  [[nodiscard]] int failures() const { return failures_; }

  // An attempt that was costly gets a pause of at least `least`.
  void failed(Seconds least = {}) {
    due_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(std::max(pause_, least));
    pause_ = std::min(2 * pause_, longest_);
    ++failures_;
  }

  void succeeded() { *this = Backoff(first_, longest_); }
  void hurry() { due_ = {}; }

 private:
  Seconds first_;
  Seconds longest_;
  Seconds pause_;
  Clock::time_point due_;
  int failures_ = 0;
};

}  // namespace headrace
