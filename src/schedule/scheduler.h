#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace headrace {

using EpochNumber = std::int64_t;

// "run" includes waiting for a worker.
enum class EventState : std::uint8_t { kBegin, kBlock, kRun, kComplete };

struct ScheduledNode {
  std::string name;
  std::vector<std::size_t> parents;  // Their event of the same epoch comes first.
  // Their event of the epoch before comes first, as the node's own always does. Naming the loader here
  // gives strict mode.
  std::vector<std::size_t> previous;
  std::function<void(EpochNumber)> work;
};

using StateObserver = std::function<void(std::size_t node, EpochNumber, EventState)>;

// Runs each node once per epoch on a pool of workers: lowest epoch first, then lowest node. A blocked
// event holds no worker. An event that throws never completes, so nothing after it runs, and every
// later call throws the same. Use from any thread.
class Scheduler {
 public:
  // Throws, naming the members, if `parents` form a cycle. The observer runs under the scheduler's lock.
  Scheduler(std::vector<ScheduledNode> nodes, std::size_t workers, std::size_t max_open_epochs,
            StateObserver observer = {});
  // Lets running events end, and drops the rest.
  ~Scheduler();
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  // Begins every node's event of the next epoch, counted from 1. Blocks while `max_open_epochs` are open.
  EpochNumber submit();
  // Blocks until no epoch is open.
  void drain();
  [[nodiscard]] std::size_t open_epochs() const;

 private:
  class Pool;
  std::unique_ptr<Pool> pool_;
};

}  // namespace headrace
