#include "capture/postgres/feed.h"

#include <algorithm>

namespace headrace::postgres {

void Acknowledged::raise(LogOffset offset) {
  const std::scoped_lock lock(mutex_);
  offset_ = std::max(offset_, offset);
  raised_.notify_all();
}

LogOffset Acknowledged::get() const {
  const std::scoped_lock lock(mutex_);
  return offset_;
}

LogOffset Acknowledged::wait_above(LogOffset known, Deadline deadline, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  raised_.wait_until(lock, stop, deadline, [&] { return offset_ > known; });
  return offset_;
}

bool is_worth_batching(const SlotState& slot, LogOffset offset) {
  // Each batch first rereads the log from the slot's restart point, some ten times faster than the
  // stream would deliver it.
  constexpr LogOffset kLeastBacklog = LogOffset{1} << 20U;
  constexpr LogOffset kRereadSpeed = 10;
  // Only the real slot holds changes back until the standbys have them.
  if (slot.waits_for_standbys || slot.head < offset || slot.restart > offset) return false;
  return slot.head - offset > std::max(kLeastBacklog, (offset - slot.restart) / kRereadSpeed);
}

}  // namespace headrace::postgres
