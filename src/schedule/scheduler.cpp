#include "schedule/scheduler.h"

#include <algorithm>
#include <compare>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <queue>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "schedule/graph.h"

namespace headrace {
namespace {

void refuse_cycles(const std::vector<ScheduledNode>& nodes) {
  Graph parents;
  for (const ScheduledNode& node : nodes) parents.push_back(node.parents);
  const std::vector<std::size_t> cycle = find_cycle(parents);
  if (cycle.empty()) return;
  const auto name = [&](std::size_t node) { return nodes[node].name; };
  throw Error({.what = "cannot schedule a cycle",
               .cause = joined(cycle, " reads ", name) + " reads " + name(cycle.front()),
               .fix = "remove one of these references"});
}

}  // namespace

// An event's blockers are counted when it begins, under the lock that completion takes, so each of them
// is either seen as complete then or takes one off the count later.
class Scheduler::Pool {
 public:
  Pool(std::vector<ScheduledNode> nodes, std::size_t workers, std::size_t max_open_epochs,
       StateObserver observer)
      : nodes_(std::move(nodes)),
        max_open_epochs_(std::max<std::size_t>(max_open_epochs, 1)),
        observer_(std::move(observer)),
        successors_(nodes_.size()),
        completed_(nodes_.size()) {
    refuse_cycles(nodes_);
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      nodes_[node].previous.push_back(node);
      for (const std::size_t parent : nodes_[node].parents) successors_[parent].same_epoch.push_back(node);
      for (const std::size_t earlier : nodes_[node].previous)
        successors_.at(earlier).next_epoch.push_back(node);
    }
    for (std::size_t i = 0; i < std::max<std::size_t>(workers, 1); ++i)
      workers_.emplace_back([this] { work(); });
  }

  ~Pool() {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    work_arrived_.notify_all();
  }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  EpochNumber submit() {
    const auto lock = lock_with_open_epochs_below(max_open_epochs_);
    const EpochNumber epoch = next_epoch();
    open_.push_back({.blockers = std::vector<std::size_t>(nodes_.size()), .unfinished = nodes_.size()});
    for (std::size_t node = 0; node < nodes_.size(); ++node) begin({epoch, node});
    close_finished_epochs();
    work_arrived_.notify_one();
    return epoch;
  }

  void drain() { const auto lock = lock_with_open_epochs_below(1); }

  std::size_t open_epochs() {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    return open_.size();
  }

 private:
  struct Event {
    EpochNumber epoch;
    std::size_t node;

    auto operator<=>(const Event&) const = default;
  };

  struct OpenEpoch {
    std::vector<std::size_t> blockers;  // By node.
    std::size_t unfinished;
  };

  struct Successors {
    std::vector<std::size_t> same_epoch;
    std::vector<std::size_t> next_epoch;
  };

  std::unique_lock<std::mutex> lock_with_open_epochs_below(std::size_t limit) {
    std::unique_lock lock(mutex_);
    epoch_closed_.wait(lock, [&] { return failure_ || open_.size() < limit; });
    if (failure_) std::rethrow_exception(failure_);
    return lock;
  }

  [[nodiscard]] EpochNumber next_epoch() const { return first_open_ + std::ssize(open_); }
  OpenEpoch& open_epoch(EpochNumber epoch) { return open_[static_cast<std::size_t>(epoch - first_open_)]; }

  void enter(Event event, EventState state) {
    if (state == EventState::kRun) ready_.push(event);
    if (observer_) observer_(event.node, event.epoch, state);
  }

  void begin(Event event) {
    enter(event, EventState::kBegin);
    const auto short_of = [&](const std::vector<std::size_t>& nodes, EpochNumber epoch) {
      return static_cast<std::size_t>(
          std::ranges::count_if(nodes, [&](std::size_t node) { return completed_[node] < epoch; }));
    };
    const ScheduledNode& node = nodes_[event.node];
    const std::size_t blockers =
        short_of(node.parents, event.epoch) + short_of(node.previous, event.epoch - 1);
    open_epoch(event.epoch).blockers[event.node] = blockers;
    enter(event, blockers == 0 ? EventState::kRun : EventState::kBlock);
  }

  void complete(Event event) {
    completed_[event.node] = event.epoch;
    enter(event, EventState::kComplete);
    unblock(successors_[event.node].same_epoch, event.epoch);
    if (event.epoch + 1 < next_epoch()) unblock(successors_[event.node].next_epoch, event.epoch + 1);
    --open_epoch(event.epoch).unfinished;
    close_finished_epochs();
  }

  void unblock(const std::vector<std::size_t>& nodes, EpochNumber epoch) {
    for (const std::size_t node : nodes) {
      if (--open_epoch(epoch).blockers[node] == 0) enter({epoch, node}, EventState::kRun);
    }
  }

  void close_finished_epochs() {
    while (!open_.empty() && open_.front().unfinished == 0) {
      open_.pop_front();
      ++first_open_;
      epoch_closed_.notify_all();
    }
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      work_arrived_.wait(lock, [&] { return closing_ || !ready_.empty(); });
      if (closing_) return;
      const Event event = ready_.top();
      ready_.pop();
      // Each worker wakes the next, so a chain of events stays on one thread and wakes nobody.
      if (!ready_.empty()) work_arrived_.notify_one();
      lock.unlock();
      const std::exception_ptr failure = attempt(event);
      lock.lock();
      if (!failure) {
        complete(event);
      } else if (!failure_) {
        failure_ = failure;
        epoch_closed_.notify_all();
      }
    }
  }

  [[nodiscard]] std::exception_ptr attempt(Event event) const {
    try {
      nodes_[event.node].work(event.epoch);
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  std::vector<ScheduledNode> nodes_;
  std::size_t max_open_epochs_;
  StateObserver observer_;
  std::vector<Successors> successors_;

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable epoch_closed_;
  std::vector<EpochNumber> completed_;  // By node.
  std::deque<OpenEpoch> open_;
  EpochNumber first_open_ = 1;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> ready_;
  std::exception_ptr failure_;
  bool closing_ = false;

  std::vector<std::jthread> workers_;  // Last, so that they are joined first.
};

Scheduler::Scheduler(std::vector<ScheduledNode> nodes, std::size_t workers, std::size_t max_open_epochs,
                     StateObserver observer)
    : pool_(std::make_unique<Pool>(std::move(nodes), workers, max_open_epochs, std::move(observer))) {}

Scheduler::~Scheduler() = default;

EpochNumber Scheduler::submit() { return pool_->submit(); }

void Scheduler::drain() { pool_->drain(); }

std::size_t Scheduler::open_epochs() const { return pool_->open_epochs(); }

}  // namespace headrace
