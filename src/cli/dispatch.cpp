#include "cli/dispatch.h"

#include <absl/cleanup/cleanup.h>

#include <format>
#include <functional>
#include <future>
#include <span>
#include <thread>
#include <utility>

#include "base/log.h"
#include "cli/output/console.h"
#include "cli/output/progress.h"
#include "cli/request.h"
#include "cli/signals.h"
#include "pipeline/installation.h"
#include "pipeline/replacement.h"

namespace headrace::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using serve::Lock;

// How long a process may take from being spawned to holding its lock, or to let go of the warehouse.
constexpr auto kGrace = 3s;

fs::path run_lock(const fs::path& folder) { return folder / kStateFolder / "run.lock"; }
fs::path host_lock(const fs::path& folder) { return folder / kStateFolder / "host.lock"; }
fs::path takeover_lock(const fs::path& folder) { return folder / kStateFolder / "takeover.lock"; }

// A request to the host that is no user's command.
constexpr const char* kGiveWay = "give way";

bool host_is_expected(const fs::path& folder) {
  return Lock::is_held(run_lock(folder)) || Lock::is_held(host_lock(folder));
}

// Paces a loop that waits for another process, and says why once that takes a noticeable time.
class Patience {
 public:
  void wait(std::string_view reason) {
    if (watch_.elapsed() > 500ms && !std::exchange(said_, true)) log::info("waiting: {}", reason);
    std::this_thread::sleep_for(said_ ? 50ms : 5ms);
  }
  [[nodiscard]] bool beyond(std::chrono::seconds time) const { return watch_.elapsed() > time; }

 private:
  Stopwatch watch_;
  bool said_ = false;
};

constexpr std::string_view kHostIsComing = "another headrace process is opening or closing the warehouse";

std::optional<int> ask_host(const Invocation& invocation, Output& output, serve::Deadline deadline = {}) {
  return serve::send_request(invocation.folder / kStateFolder, to_request(invocation), output, deadline);
}

int perform(Installation& installation, const Invocation& invocation, Output& output,
            const std::stop_token& stop) {
  const Command& command = command_named(invocation.command);
  if (command.perform == nullptr) throw Error({.what = command.name + " is not served by `headrace run`"});
  return command.perform(installation, invocation, output, stop);
}

// Returns what `open` makes, or sets `obstacle` if that may work later.
template <class Open>
auto try_open(Open open, Problem& obstacle) -> decltype(open()) {
  try {
    return open();
  } catch (const WriteFailure&) {
    throw;
  } catch (const Error& error) {
    if (error.problem().retry != Retry::kLater) throw;
    obstacle = error.problem();
    return {};
  }
}

std::unique_ptr<Host> try_host(const Project& project, Problem& obstacle) {
  prepare_state_folder(project);
  if (Lock::is_held(takeover_lock(project.folder))) {
    obstacle = {.what = "a restore or an erase is replacing the warehouse"};
    return nullptr;
  }
  std::optional<Lock> lock = Lock::try_take(host_lock(project.folder));
  if (!lock) {
    obstacle = {.what = "another headrace command has the warehouse open"};
    return nullptr;
  }
  remove_leftovers(project);
  return try_open([&] { return std::make_unique<Host>(project, std::move(*lock)); }, obstacle);
}

Lock take_takeover_lock(const Project& project, const Invocation& invocation) {
  prepare_state_folder(project);
  if (auto lock = Lock::try_take(takeover_lock(project.folder))) return std::move(*lock);
  throw Error({.what = std::format("cannot {} now", invocation.command),
               .cause = "another restore or erase is replacing the warehouse",
               .fix = "try again when it has ended"});
}

// If following fails, its error says more than the command's.
int perform_beside_run(Host& host, const Invocation& invocation, Output& output) {
  const StopSignals signals;
  std::stop_source stop;
  const std::stop_callback forward(signals.token(), [&] { stop.request_stop(); });
  std::future<void> following = std::async(std::launch::async, [&] { host.run({}, stop.get_token()); });
  std::optional<int> status;
  std::exception_ptr failure;
  try {
    status = perform(host.installation(), invocation, output, stop.get_token());
  } catch (...) {
    failure = std::current_exception();
  }
  stop.request_stop();
  following.get();
  if (!status) std::rethrow_exception(failure);
  return *status;
}

}  // namespace

Project load_project(const Invocation& invocation, Output& output, Purpose purpose) {
  std::vector<Problem> problems;
  Project project = read_project(invocation.folder, problems, purpose);
  if (problems.empty()) return project;
  for (const Problem& problem : std::span(problems).first(problems.size() - 1)) show_error(output, problem);
  throw Error(problems.back());
}

Lock take_run_lock(const Project& project, const Invocation& invocation) {
  prepare_state_folder(project);
  if (auto lock = Lock::try_take(run_lock(project.folder))) return std::move(*lock);
  throw Error({.what = std::format("cannot {} in {}", invocation.command, project.folder.string()),
               .cause = "another `headrace run` is already running in this project",
               .fix = invocation.command == "run"
                          ? "use `headrace wait` to catch up with it, or stop it first"
                          : "stop it first"});
}

std::unique_ptr<Host> Host::open(const Project& project, const std::stop_token& stop) {
  Problem obstacle;
  for (Patience patience; !stop.stop_requested(); patience.wait(obstacle.text())) {
    if (auto host = try_host(project, obstacle)) return host;
  }
  return nullptr;
}

void Host::keep_running(const Project& project, const RunOptions& options, const std::stop_token& stop) {
  while (const auto host = open(project, stop)) {
    const std::stop_callback forward(stop, [&] { host->giving_way_.request_stop(); });
    host->run(options, host->giving_way_.get_token());
    if (stop.stop_requested() || !host->giving_way_.stop_requested()) return;
    log::info("closing the warehouse for a restore or an erase");
  }
}

Host::Host(const Project& project, Lock lock)
    : folder_(project.folder),
      lock_(std::move(lock)),
      installation_(std::make_unique<Installation>(project, Access::kWrite)),
      server_(project.state_folder(), std::bind_front(&Host::handle, this), closing_.get_token()) {}

Host::~Host() = default;

void Host::run(RunOptions options, const std::stop_token& stop) {
  ends_by_itself_ = options.once;
  const auto close = [this] { closing_.request_stop(); };
  const std::stop_callback on_stop(stop, close);
  const absl::Cleanup on_return = close;
  ProgressDisplay progress;
  options.on_copy_progress = std::bind_front(&ProgressDisplay::show, &progress);
  installation_->run(options, stop);
}

int Host::handle(const serve::Request& request, Output& output, const std::stop_token& stop) {
  try {
    const Invocation invocation = from_request(request, folder_);
    if (invocation.command != kGiveWay) return perform(*installation_, invocation, output, stop);
    giving_way_.request_stop();
    return kSuccess;
  } catch (const Error&) {
    // A command that needs the run fails just before `run` returns and can mark us as closing.
    for (const Stopwatch watch; ends_by_itself_ && !closing_.stop_requested() && watch.elapsed() < 500ms;) {
      std::this_thread::sleep_for(1ms);
    }
    throw;
  }
}

Takeover::Takeover(const Project& project, const Invocation& invocation)
    : folder_(project.folder), lock_(take_takeover_lock(project, invocation)) {}

bool Takeover::interrupts_run() const { return Lock::is_held(run_lock(folder_)); }

void Takeover::perform(Output& output, const std::function<void()>& work) const {
  std::optional<Lock> host;
  for (Patience patience; !(host = Lock::try_take(host_lock(folder_))); patience.wait(kHostIsComing))
    (void)ask_host({.folder = folder_, .command = kGiveWay}, output);
  const auto attempt = [&] {
    work();
    return true;
  };
  Problem obstacle;
  for (Patience patience; !try_open(attempt, obstacle);) patience.wait(obstacle.text());
}

int perform_reading(const Invocation& invocation, Output& output, Purpose purpose) {
  Stopwatch without_host;
  for (Patience patience;; patience.wait(kHostIsComing)) {
    if (const auto status = ask_host(invocation, output)) return *status;
    // A starting host goes first, or readers that overlap would keep it out for ever. But it may itself be
    // waiting for a slow reader, beside which we can read.
    if (host_is_expected(invocation.folder)) {
      without_host = {};
      if (!patience.beyond(kGrace)) continue;
    }
    const Project project = load_project(invocation, output, purpose);
    Problem obstacle;
    if (const auto opened =
            try_open([&] { return std::make_unique<Installation>(project, Access::kRead); }, obstacle)) {
      return perform(*opened, invocation, output, {});
    }
    if (without_host.elapsed() > kGrace && !host_is_expected(invocation.folder)) throw Error(obstacle);
  }
}

int perform_following(const Invocation& invocation, Output& output) {
  Problem obstacle{.what = std::string(kHostIsComing)};
  for (Patience patience;; patience.wait(obstacle.text())) {
    if (const auto status = ask_host(invocation, output)) return *status;
    if (host_is_expected(invocation.folder)) continue;
    const Project project = load_project(invocation, output);
    if (const auto host = try_host(project, obstacle)) return perform_beside_run(*host, invocation, output);
  }
}

std::optional<int> perform_in_run(const Invocation& invocation, Output& output, serve::Deadline deadline) {
  const Stopwatch since_call;
  bool saw_run = false;
  for (Patience patience;; patience.wait("`headrace run` is not answering yet")) {
    if (const auto status = ask_host(invocation, output, deadline)) return status;
    const bool expired = deadline && std::chrono::steady_clock::now() >= *deadline;
    if (host_is_expected(invocation.folder)) {
      if (expired) return std::nullopt;
      saw_run = true;
    } else if (expired || since_call.elapsed() > kGrace || !fs::exists(invocation.folder / kProjectFile)) {
      (void)load_project(invocation, output, Purpose::kWarehouseOnly);  // Its problems would be the reason.
      throw Error(
          {.what = "cannot " + invocation.command,
           .cause = saw_run ? "`headrace run` has ended" : "`headrace run` is not running in this project",
           .fix = "start it, or catch up once with `headrace run --once`"});
    }
  }
}

}  // namespace headrace::cli
