#pragma once

#include <algorithm>
#include <mutex>
#include <vector>

#include "capture/source.h"

namespace headrace {

// Numbers the events of a source that is polled, and keeps its clock.
class Delivery {
 public:
  explicit Delivery(Micros clock) : clock_(clock) {}

  void direct_to(EventSink& sink) { sink_ = &sink; }
  [[nodiscard]] Micros clock() const { return clock_; }
  // The time of the next transaction, which happened at `time`.
  Micros tick(Micros time) { return clock_ = std::max(time, clock_ + 1); }

  // Puts each of `rows` at the clock's time. Calls may overlap.
  void put(std::size_t table, const Batch& rows);
  // The events lack only their sequence, and perhaps the list of unchanged columns.
  void append(std::size_t table, Batch events);
  void truncate(std::size_t table);

 private:
  std::mutex mutex_;
  EventSink* sink_ = nullptr;
  Micros clock_;
  std::int64_t sequence_ = 0;
};

// For Image::blocks.
[[nodiscard]] Batch numbers_batch(const std::vector<std::int64_t>& numbers);

}  // namespace headrace
