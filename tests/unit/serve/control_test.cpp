#include "serve/control.h"

#include <gmock/gmock.h>

#include <condition_variable>
#include <cstdlib>
#include <future>
#include <latch>
#include <mutex>
#include <thread>

#include "frames.h"
#include "serve/lock.h"

namespace headrace::serve {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

void wait_for(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait(lock, stop, [] { return false; });
}

// The folder's path is longer than a socket address.
class Control : public testing::Test {
 protected:
  Control() {
    std::string name = testing::TempDir() + std::string(150, 'd') + "XXXXXX";
    folder = mkdtemp(name.data());
  }
  void TearDown() override { fs::remove_all(folder); }

  std::future<std::optional<int>> ask_later() {
    return std::async(std::launch::async, [this] {
      Captured ignored;
      return send_request(folder, {"x"}, ignored);
    });
  }

  fs::path folder;
  Captured output;
};

TEST_F(Control, CarriesBothStreamsAndTheStatus) {
  const std::string large(2 * kMaxRequestBytes + 1, 'x');
  const ControlServer server(folder,
                             [&](const Request& request, Output& reply, auto) {
                               EXPECT_THAT(request, testing::ElementsAre("a b", "", "\n"));
                               reply.result(large);
                               reply.message("careful");
                               return 2;
                             },
                             {});
  EXPECT_EQ(send_request(folder, {"a b", "", "\n"}, output), 2);
  EXPECT_TRUE(output.results == large);
  EXPECT_EQ(output.messages, "careful");
  EXPECT_EQ(fs::status(socket_file(folder)).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Control, AnErrorIsThrownAgainAtTheClient) {
  const auto fail = [](auto&&...) -> int {
    throw Error({.what = "a", .cause = "b", .fix = "c", .place = "d"});
  };
  std::stop_source closing;
  const ControlServer server(folder, fail, closing.get_token());
  EXPECT_THAT([&] { ask_later().get(); }, ThrowsMessage<Error>("d: a: b\n  fix: c"));
  closing.request_stop();
  EXPECT_EQ(ask_later().get(), std::nullopt);
}

TEST_F(Control, AMalformedAnswerIsAnError) {
  for (const Frame& last : {Frame{FrameKind::kExit, "x"}, Frame{FrameKind::kExit, "99999999999"},
                            Frame{FrameKind::kError, "only one part"}, Frame{FrameKind::kRequest, "0"}}) {
    Channel channel = channel_with(bytes_of({last}));
    EXPECT_THAT([&] { (void)read_answer(channel, output, {}); },
                ThrowsMessage<Error>(HasSubstr("malformed")));
  }
}

TEST_F(Control, AStaleSocketIsNoServerAndIsReplaced) {
  EXPECT_EQ(ask_later().get(), std::nullopt);
  (void)listen_in(folder);
  ASSERT_TRUE(fs::exists(socket_file(folder)));
  EXPECT_EQ(ask_later().get(), std::nullopt);
  const ControlServer server(folder, [](auto&&...) { return 0; }, {});
  EXPECT_EQ(ask_later().get(), 0);
}

TEST_F(Control, AClientThatLeavesCancelsItsRequest) {
  std::promise<void> cancelled;
  const ControlServer server(folder,
                             [&](const Request&, Output&, const std::stop_token& stop) {
                               wait_for(stop);
                               cancelled.set_value();
                               return 0;
                             },
                             {});
  EXPECT_EQ(send_request(folder, {"x"}, output, std::chrono::steady_clock::now() + 50ms), std::nullopt);
  EXPECT_EQ(cancelled.get_future().wait_for(30s), std::future_status::ready);
}

TEST_F(Control, ServesSideBySideUpToItsLimitsAndHandsBackOnClosing) {
  std::latch all_running(kMaxRequests);
  std::vector<std::future<std::optional<int>>> clients;
  {
    const ControlServer server(folder,
                               [&](const Request&, Output&, const std::stop_token& stop) {
                                 all_running.count_down();
                                 wait_for(stop);
                                 return 1;
                               },
                               {});
    while (clients.size() < kMaxRequests) clients.push_back(ask_later());
    all_running.wait();
    EXPECT_THAT([&] { ask_later().get(); }, ThrowsMessage<Error>(HasSubstr("is busy")));
    EXPECT_THAT([&] { (void)send_request(folder, {std::string(kMaxRequestBytes + 1, 'x')}, output); },
                ThrowsMessage<Error>(HasSubstr("too long")));
  }
  for (auto& client : clients) EXPECT_EQ(client.get(), std::nullopt);
}

TEST_F(Control, ClosingLetsAnAnswerUnderWayFinish) {
  std::latch answering(1);
  std::future<std::optional<int>> client;
  {
    const ControlServer server(folder,
                               [&](const Request&, Output& reply, auto) {
                                 reply.result("first");
                                 answering.count_down();
                                 while (fs::exists(socket_file(folder))) std::this_thread::yield();
                                 reply.result("last");
                                 return 0;
                               },
                               {});
    client = ask_later();
    answering.wait();
  }
  EXPECT_EQ(client.get(), 0);
}

TEST_F(Control, ALockHasOneHolder) {
  const fs::path file = folder / "lock";
  EXPECT_FALSE(Lock::is_held(file));
  auto first = Lock::try_take(file);
  EXPECT_TRUE(Lock::is_held(file));
  EXPECT_FALSE(Lock::try_take(file));
  first.reset();
  EXPECT_FALSE(Lock::is_held(file));
  EXPECT_TRUE(Lock::try_take(file));
}

}  // namespace
}  // namespace headrace::serve
