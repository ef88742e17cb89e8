#include "base/threads.h"

#include <absl/cleanup/cleanup.h>

#include <chrono>
#include <exception>
#include <future>
#include <mutex>
#include <vector>

namespace headrace {

void side_by_side(std::size_t count, const std::stop_token& stop, const ThreadWork& work,
                  const std::function<void()>& watch) {
  std::stop_source abort;
  const std::stop_callback pass_on(stop, [&] { abort.request_stop(); });
  std::once_flag failed;
  std::exception_ptr failure;
  const auto run = [&](std::size_t thread) {
    try {
      work(thread, abort.get_token());
    } catch (...) {
      std::call_once(failed, [&] { failure = std::current_exception(); });
      abort.request_stop();
    }
  };

  std::vector<std::future<void>> running;
  running.reserve(count);
  const absl::Cleanup stop_all = [&] { abort.request_stop(); };
  for (std::size_t thread = 0; thread < count; ++thread)
    running.push_back(std::async(std::launch::async, run, thread));
  for (const auto& thread : running) {
    while (thread.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) watch();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace headrace
