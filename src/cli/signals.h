#pragma once

#include <stop_token>
#include <thread>

namespace headrace::cli {

// The first SIGINT or SIGTERM requests a stop, and a second ends the process at once.
// Make at most one, before any other thread: later threads are then never interrupted.
class StopSignals {
 public:
  StopSignals();

  [[nodiscard]] std::stop_token token() const { return stop_.get_token(); }

 private:
  std::stop_source stop_;
  std::jthread watcher_;
};

// Lets the signals end the process again, once a StopSignals is gone.
void restore_signals();

}  // namespace headrace::cli
