#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "capture/source.h"
#include "pipeline/bell.h"
#include "pipeline/gate.h"
#include "pipeline/intake.h"
#include "store/catalog.h"
#include "store/staging.h"

namespace headrace {

struct FeedOrder {
  std::vector<TableCopy> tables;
  Position from;
  std::optional<LogOffset> goal;  // Nothing later is wanted, unless a fresh copy needs it.
  std::size_t most_bytes = 0;     // Of one epoch; past it the reader waits.
};

// Reads one source's log on a thread of its own, while earlier epochs are applied. What is not taken
// accumulates, so epochs grow under load.
class Feed {
 public:
  Feed(Source& source, Engine& engine, Gate& gate, Bell& bell, FeedOrder order);

  [[nodiscard]] const std::vector<TableCopy>& tables() const { return order_.tables; }
  // Throws the reader's failure, once all before it has been taken.
  [[nodiscard]] std::optional<Intake> take();
  void acknowledge(LogOffset offset);

 private:
  void read(Source& source, Engine& engine, Gate& gate, const std::stop_token& stop);
  void deliver(Intake intake, bool halts, const std::stop_token& stop);

  Bell* bell_;
  FeedOrder order_;

  std::mutex mutex_;
  std::condition_variable_any taken_;
  std::unique_ptr<Log> log_;
  std::optional<Intake> pending_;
  Stopwatch gathering_;
  bool reader_waits_ = false;
  std::exception_ptr failure_;
  std::jthread reader_;
};

}  // namespace headrace
