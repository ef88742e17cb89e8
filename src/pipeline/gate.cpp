#include "pipeline/gate.h"

#include <absl/cleanup/cleanup.h>

namespace headrace {

void Gate::pass(LogOffset at, const std::stop_token& stop,
                const std::function<void(std::optional<LogOffset>)>& read) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [&] { return !choosing_ && (!limit_ || at < *limit_); })) return;
  reading_ = true;
  const std::optional<LogOffset> limit = limit_;
  lock.unlock();
  const absl::Cleanup leave = [&] {
    lock.lock();
    reading_ = false;
    changed_.notify_all();
  };
  read(limit);
}

void Gate::set_limit(const std::function<LogOffset()>& choose) {
  std::unique_lock lock(mutex_);
  choosing_ = true;
  changed_.wait(lock, [&] { return !reading_; });
  lock.unlock();
  std::optional<LogOffset> limit;
  const absl::Cleanup resume = [&] {
    lock.lock();
    limit_ = limit;
    choosing_ = false;
    changed_.notify_all();
  };
  limit = choose();
}

void Gate::lift() {
  const std::scoped_lock lock(mutex_);
  limit_.reset();
  changed_.notify_all();
}

}  // namespace headrace
