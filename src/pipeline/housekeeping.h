#pragma once

#include <chrono>

#include "base/time.h"
#include "pipeline/sessions.h"
#include "store/store.h"

namespace headrace {

// Keeps the warehouse from growing and its views from slowing: folds deletes in, discards changes older
// than `keep`, and checkpoints. Use from the pipeline's thread, between epochs.
class Housekeeping {
 public:
  Housekeeping(Store& store, Sessions& sessions, std::chrono::seconds keep)
      : store_(&store), sessions_(&sessions), keep_(keep) {}

  // `busy` says that changes have just been applied.
  void tend(bool busy);
  void finish();

 private:
  void fold(bool everything);
  void discard_old_changes();

  Store* store_;
  Sessions* sessions_;
  std::chrono::seconds keep_;
  Stopwatch since_busy_;
  Stopwatch since_discard_;
  bool untidy_ = true;
};

}  // namespace headrace
