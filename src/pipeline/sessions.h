#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/engine.h"

namespace headrace {

// The pipeline's connections, lent to one piece of work at a time. Use from any thread.
class Sessions {
 public:
  using Loan = std::unique_ptr<Session, std::function<void(Session*)>>;

  explicit Sessions(Engine& engine) : engine_(&engine) {}

  [[nodiscard]] Loan borrow() {
    const std::scoped_lock lock(mutex_);
    if (free_.empty()) free_.push_back(all_.emplace_back(engine_->connect()).get());
    Session* session = free_.back();
    free_.pop_back();
    return {session, [this](Session* returned) {
              const std::scoped_lock returning(mutex_);
              free_.push_back(returned);
            }};
  }

  void interrupt() {
    const std::scoped_lock lock(mutex_);
    for (const auto& session : all_) session->interrupt();
  }

 private:
  Engine* engine_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Session>> all_;
  std::vector<Session*> free_;
};

}  // namespace headrace
