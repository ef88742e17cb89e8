#pragma once

#include <exception>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "change/position.h"
#include "change/table.h"
#include "pipeline/bell.h"

namespace headrace {

// What another thread asks of the pipeline: to get this far.
struct Request {
  std::map<std::string, LogOffset> offsets;  // By source.
  // Also try stopped relations again, and finish the copies that are needed.
  bool settle = true;
  std::vector<RelationName> resync;  // Tables to copy and models to build again first.

  bool retried = false;  // The pipeline's own note.
  std::promise<void> done;
};

class Requests {
 public:
  explicit Requests(Bell& bell) : bell_(&bell) {}

  // Blocks until the pipeline has done it, and throws what it failed with.
  void ask(Request request, const std::stop_token& stop);

  // The pipeline's side.
  [[nodiscard]] std::vector<Request> take();
  // Fails all requests from now on.
  void close();

 private:
  Bell* bell_;
  std::mutex mutex_;
  std::vector<Request> waiting_;
  bool closed_ = false;
};

}  // namespace headrace
