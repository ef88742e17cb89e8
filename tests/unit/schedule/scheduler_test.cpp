#include "schedule/scheduler.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <latch>
#include <mutex>
#include <numeric>
#include <random>

#include "base/error.h"
#include "base/time.h"

namespace headrace {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using enum EventState;

// Two extracts, a join and a load, over two epochs, on a clock at which every event takes one tick.
class TwoTableJoin {
 public:
  std::vector<std::vector<int>> starts{4};
  std::vector<std::vector<EventState>> first_epoch_states{4};
  int now = 0;

  TwoTableJoin(bool strict, int workers) {
    std::vector<ScheduledNode> nodes{{"customers"}, {"orders"}, {"join", {0, 1}}, {"load", {2}}};
    if (strict) nodes[2].previous = {3};
    for (std::size_t node = 0; node < nodes.size(); ++node) {
      nodes[node].work = [this, node](EpochNumber) { take_one_tick(node); };
    }
    Scheduler scheduler(nodes, workers, 2, std::bind_front(&TwoTableJoin::observe, this));
    scheduler.submit();
    scheduler.submit();
    for (int due = 0; due < 8;) {
      {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return started_ - due == std::min(workers, runnable_ - due); });
        due = started_;
        ++now;
        changed_.notify_all();
        changed_.wait(lock, [&] { return completed_ == due; });
      }
      (void)scheduler.open_epochs();  // Takes the scheduler's lock, so the last completion is through.
    }
    scheduler.drain();
  }

 private:
  void take_one_tick(std::size_t node) {
    std::unique_lock lock(mutex_);
    starts[node].push_back(now);
    ++started_;
    changed_.notify_all();
    changed_.wait(lock, [&] { return now > starts[node].back(); });
  }

  void observe(std::size_t node, EpochNumber epoch, EventState state) {
    const std::scoped_lock lock(mutex_);
    if (epoch == 1) first_epoch_states[node].push_back(state);
    if (state == kRun) ++runnable_;
    if (state == kComplete) ++completed_;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  int runnable_ = 0;
  int started_ = 0;
  int completed_ = 0;
};

TEST(Scheduler, StartsEventsAsEarlyAsModeAndWorkersAllow) {
  struct Case {
    bool strict;
    int workers;
    std::vector<std::vector<int>> starts;
    int finish;
  };
  for (const Case& want : {Case{true, 4, {{0, 1}, {0, 1}, {1, 3}, {2, 4}}, 5},
                           Case{false, 4, {{0, 1}, {0, 1}, {1, 2}, {2, 3}}, 4},
                           Case{false, 1, {{0, 4}, {1, 5}, {2, 6}, {3, 7}}, 8}}) {
    const TwoTableJoin got(want.strict, want.workers);
    EXPECT_EQ(got.starts, want.starts);
    EXPECT_EQ(got.now, want.finish);
  }
}

TEST(Scheduler, BlocksOnlyEventsWithUnfinishedPredecessors) {
  const auto direct = ElementsAre(kBegin, kRun, kComplete);
  const auto blocked = ElementsAre(kBegin, kBlock, kRun, kComplete);
  EXPECT_THAT(TwoTableJoin(true, 4).first_epoch_states, ElementsAre(direct, direct, blocked, blocked));
}

TEST(Scheduler, RefusesACycleByName) {
  const auto make = [] { Scheduler({{"a", {1}}, {"b", {2}}, {"c", {1}}}, 1, 1); };
  EXPECT_THAT(make, ThrowsMessage<Error>(HasSubstr("cycle: b reads c reads b")));
}

TEST(Scheduler, RunsEachEventOnceAfterItsPredecessorsOnRandomGraphs) {
  constexpr int kEpochs = 4;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    std::vector<ScheduledNode> nodes(1 + random() % 12);
    std::vector<std::size_t> order(nodes.size());
    std::ranges::iota(order, 0U);
    std::ranges::shuffle(order, random);
    std::vector<std::atomic<EpochNumber>> done(nodes.size());
    for (std::size_t place = 0; place < order.size(); ++place) {
      const std::size_t node = order[place];
      while (place > 0 && random() % 3 != 0) nodes[node].parents.push_back(order[random() % place]);
      while (random() % 4 == 0) nodes[node].previous.push_back(random() % nodes.size());
      nodes[node].work = [&, node](EpochNumber epoch) {
        for (const auto parent : nodes[node].parents) EXPECT_GE(done[parent], epoch) << "seed " << seed;
        for (const auto earlier : nodes[node].previous)
          EXPECT_GE(done[earlier], epoch - 1) << "seed " << seed;
        EXPECT_EQ(++done[node], epoch) << "seed " << seed;
      };
    }
    Scheduler scheduler(nodes, 1 + random() % 4, 1 + random() % 3);
    for (int epoch = 1; epoch <= kEpochs; ++epoch) ASSERT_EQ(scheduler.submit(), epoch);
    scheduler.drain();
    for (const auto& epochs : done) ASSERT_EQ(epochs, kEpochs) << "seed " << seed;
  }
}

TEST(Scheduler, PushesBackWhenTooManyEpochsAreOpen) {
  std::latch gate(1);
  Scheduler scheduler({{.name = "slow", .work = [&](EpochNumber) { gate.wait(); }}}, 2, 2);
  scheduler.submit();
  scheduler.submit();
  auto third = std::async(std::launch::async, [&] { return scheduler.submit(); });
  EXPECT_EQ(third.wait_for(50ms), std::future_status::timeout);
  EXPECT_EQ(scheduler.open_epochs(), 2U);
  gate.count_down();
  EXPECT_EQ(third.get(), 3);
}

TEST(Scheduler, AFailedEventHaltsWhatFollowsIt) {
  std::atomic<int> loads = 0;
  const auto transform = [](EpochNumber epoch) {
    if (epoch == 2) throw Error({.what = "division by zero"});
  };
  {
    Scheduler scheduler({{"transform", {}, {}, transform}, {"load", {0}, {}, [&](EpochNumber) { ++loads; }}},
                        1, 2);
    scheduler.submit();
    scheduler.submit();
    const auto fails = ThrowsMessage<Error>(HasSubstr("division by zero"));
    EXPECT_THAT([&] { scheduler.drain(); }, fails);
    EXPECT_THAT([&] { scheduler.submit(); }, fails);
  }
  EXPECT_EQ(loads, 1);
}

TEST(Scheduler, AnEpochOfManyIdleNodesIsCheap) {
  std::vector<ScheduledNode> nodes(400, {.work = [](EpochNumber) {}});
  for (std::size_t node = 200; node < 399; ++node) nodes[node] = {"", {node - 200}, {399}, nodes[0].work};
  for (std::size_t node = 0; node < 399; ++node) nodes[399].parents.push_back(node);
  Scheduler scheduler(nodes, 2, 2);
  std::vector<double> micros;
  for (int epoch = 0; epoch < 500; ++epoch) {
    const Stopwatch watch;
    scheduler.submit();
    scheduler.drain();
    micros.push_back(watch.elapsed().count() * 1e6);
  }
  std::ranges::sort(micros);
  RecordProperty("median_micros", static_cast<int>(micros[micros.size() / 2]));
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer has watched the epochs, so their times mean nothing";
#endif
  EXPECT_LT(micros.front(), 1000);  // The best one, as a busy machine slows the others.
}

}  // namespace
}  // namespace headrace
