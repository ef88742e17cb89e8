#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>

#include "change/position.h"

namespace headrace {

// Lets another thread make a source's reader halt at an exact offset.
class Gate {
 public:
  // The reader's side. Waits while it has to halt, then calls `read` with the limit, if any.
  void pass(LogOffset at, const std::stop_token& stop,
            const std::function<void(std::optional<LogOffset>)>& read);

  // Calls `choose` while nothing is being read, so the offset that it finds cannot have been passed.
  void set_limit(const std::function<LogOffset()>& choose);
  void lift();

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool reading_ = false;
  bool choosing_ = false;
  std::optional<LogOffset> limit_;
};

}  // namespace headrace
