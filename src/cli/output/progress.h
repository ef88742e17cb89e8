#pragma once

#include "base/time.h"
#include "pipeline/reports.h"

namespace headrace::cli {

// Shows copies on stderr: a bar on a terminal, and otherwise a line every few seconds.
class ProgressDisplay {
 public:
  ProgressDisplay();
  void show(const CopyProgress& progress);

 private:
  bool terminal_;
  Stopwatch since_shown_;
  bool bar_is_up_ = false;
};

}  // namespace headrace::cli
