#include "pipeline/requests.h"

#include <utility>

#include "base/error.h"

namespace headrace {

void Requests::ask(Request request, const std::stop_token& stop) {
  std::future<void> done = request.done.get_future();
  {
    const std::scoped_lock lock(mutex_);
    Request taken = std::move(request);
    if (!closed_) waiting_.push_back(std::move(taken));
  }
  bell_->ring();
  while (done.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    if (stop.stop_requested()) throw Error({.what = "the wait was cancelled", .retry = Retry::kLater});
  }
  try {
    done.get();
  } catch (const std::future_error&) {
    throw Error({.what = "`run` ended before it had caught up",
                 .cause = "it was stopped, or it failed",
                 .fix = "see its log, and start it again"});
  }
}

std::vector<Request> Requests::take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(waiting_, {});
}

void Requests::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  waiting_.clear();
}

}  // namespace headrace
