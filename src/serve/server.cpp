#include <absl/strings/str_replace.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <format>
#include <list>
#include <thread>

#include "base/log.h"
#include "serve/channel.h"
#include "serve/control.h"

namespace headrace::serve {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kTimeToAsk = 10s;
constexpr auto kTimeToFinish = 5s;
constexpr auto kTick = 100ms;

void send_problem(Channel& channel, const Problem& problem) {
  std::vector parts{problem.what, problem.cause, problem.fix, problem.place};
  for (std::string& part : parts) {
    part = absl::StrReplaceAll(part.substr(0, kMaxRequestBytes / 16), {{std::string_view("\0", 1), "\\0"}});
  }
  channel.send(FrameKind::kError, pack(parts));
}

// One request, on a thread of its own.
class Session final : public Output {
 public:
  Session(Channel channel, const Handler& handler, const std::stop_token& closing)
      : channel_(std::move(channel)), thread_([this, &handler, &closing] {
          serve(handler, closing);
          channel_.hang_up();
          done_ = true;
        }) {}
  ~Session() override { cancel(); }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  void result(std::string_view text) override {
    if (!advance_to(Stage::kAnswering)) throw Error({.what = "the request was handed back"});
    stream(FrameKind::kResult, text);
  }
  void message(std::string_view text) override { stream(FrameKind::kMessage, text); }

  void cancel() {
    channel_.hang_up();
    stop_.request_stop();
  }
  // Has no effect once the client has seen a result, as it could not ask again.
  bool hand_back() {
    if (!advance_to(Stage::kHandedBack)) return false;
    cancel();
    return true;
  }

  [[nodiscard]] bool done() const { return done_; }
  [[nodiscard]] bool cancelled() const { return stop_.stop_requested(); }
  [[nodiscard]] int descriptor() const { return channel_.descriptor(); }

 private:
  enum class Stage : std::uint8_t { kSilent, kAnswering, kHandedBack };

  bool advance_to(Stage next) {
    Stage stage = Stage::kSilent;
    return stage_.compare_exchange_strong(stage, next) || stage == next;
  }

  void stream(FrameKind kind, std::string_view text) {
    for (std::size_t at = 0; at < text.size(); at += kMaxRequestBytes) {
      if (!channel_.send(kind, text.substr(at, kMaxRequestBytes)))
        throw Error({.what = "the client has gone"});
    }
  }

  void serve(const Handler& handler, const std::stop_token& closing) {
    const std::optional<Frame> frame = channel_.receive(Clock::now() + kTimeToAsk);
    if (!frame || frame->kind != FrameKind::kRequest) return;
    try {
      channel_.send(FrameKind::kExit,
                    std::to_string(handler(unpack(frame->payload), *this, stop_.get_token())));
    } catch (const Error& error) {
      if (!closing.stop_requested() || !hand_back()) send_problem(channel_, error.problem());
    } catch (const std::exception& error) {
      log::error("internal error in a request: {}", error.what());
      send_problem(channel_, {.what = "internal error", .cause = error.what()});
    }
  }

  Channel channel_;
  std::stop_source stop_;
  std::atomic<Stage> stage_ = Stage::kSilent;
  std::atomic<bool> done_ = false;
  std::jthread thread_;
};

}  // namespace

class ControlServer::Listener {
 public:
  Listener(const std::filesystem::path& folder, Handler handler, std::stop_token closing)
      : file_(socket_file(folder)),
        handler_(std::move(handler)),
        closing_(std::move(closing)),
        socket_(listen_in(folder)),
        wake_(eventfd(0, EFD_CLOEXEC)) {
    if (!wake_) fail_with_errno("cannot listen on ", file_.native());
    thread_ = std::jthread([this](const std::stop_token& stop) {
      const std::stop_callback wake_up(stop, [this] { eventfd_write(wake_.get(), 1); });
      while (!stop.stop_requested()) watch();
      wind_down();
    });
  }

 private:
  // Waits for a new client, or for one to go away.
  void watch() {
    std::vector<pollfd> watched;
    for (const Session& session : sessions_) {
      watched.push_back({.fd = session.cancelled() ? -1 : session.descriptor(), .events = POLLRDHUP});
    }
    watched.push_back({.fd = wake_.get(), .events = POLLIN});
    watched.push_back({.fd = socket_.get(), .events = POLLIN});
    poll(watched.data(), watched.size(), sessions_.empty() ? -1 : static_cast<int>(kTick.count()));

    auto event = watched.begin();
    for (Session& session : sessions_) {
      if ((event++)->revents != 0) session.cancel();
    }
    sessions_.remove_if(std::mem_fn(&Session::done));
    if (watched.back().revents != 0) admit();
  }

  void admit() {
    Descriptor client(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!client) {
      std::this_thread::sleep_for(kTick);  // Out of descriptors, most likely.
      return;
    }
    Channel channel(std::move(client));
    if (sessions_.size() >= kMaxRequests) {
      send_problem(channel, {.what = "`headrace run` is busy",
                             .cause = std::format("it is serving {} commands already", kMaxRequests),
                             .fix = "try again when one has ended"});
      return;
    }
    try {
      sessions_.emplace_back(std::move(channel), handler_, closing_);
    } catch (const std::system_error& error) {
      log::warning("cannot start a thread for a request: {}", error.what());
    }
  }

  void wind_down() {
    unlink(file_.c_str());
    socket_ = Descriptor();
    for (Session& session : sessions_) session.hand_back();
    const auto deadline = Clock::now() + kTimeToFinish;
    while (!std::ranges::all_of(sessions_, &Session::done) && Clock::now() < deadline) {
      std::this_thread::sleep_for(1ms);
    }
    sessions_.clear();
  }

  std::filesystem::path file_;
  Handler handler_;
  std::stop_token closing_;
  Descriptor socket_;
  Descriptor wake_;
  std::list<Session> sessions_;  // Touched only by the thread.
  std::jthread thread_;
};

ControlServer::ControlServer(const std::filesystem::path& folder, Handler handler, std::stop_token closing)
    : listener_(std::make_unique<Listener>(folder, std::move(handler), std::move(closing))) {}

ControlServer::~ControlServer() = default;

}  // namespace headrace::serve
