#include "cli/output/progress.h"

#include <unistd.h>

#include <algorithm>
#include <format>
#include <utility>

#include "base/log.h"
#include "cli/output/console.h"
#include "cli/output/text.h"

namespace headrace::cli {

ProgressDisplay::ProgressDisplay() : terminal_(isatty(STDERR_FILENO) == 1) {}

void ProgressDisplay::show(const CopyProgress& progress) {
  using namespace std::chrono_literals;
  constexpr std::string_view kEraseLine = "\x1b[K";
  constexpr int kBarWidth = 24;
  const std::string table = harmless(progress.table);
  if (progress.done) {
    if (std::exchange(bar_is_up_, false)) Console().message(kEraseLine);
    log::info("copied {}: {} rows", table, progress.rows);
    return;
  }
  const auto pause = bar_is_up_ ? 100ms : 0ms;
  if (since_shown_.elapsed() < (terminal_ ? pause : 5s)) return;
  since_shown_ = {};
  const double fraction = std::clamp(progress.fraction, 0.0, 1.0);
  if (terminal_) {
    bar_is_up_ = true;
    // The cursor goes back to the start, so that whatever is logged next takes the bar's place.
    const std::string filled(static_cast<std::size_t>(fraction * kBarWidth), '=');
    Console().message(std::format("{}[{:{}}] {:3.0f}% {:>11} rows  {:.28}\r", kEraseLine, filled, kBarWidth,
                                  fraction * 100, progress.rows, table));
  } else {
    log::info("copying {}: {:.0f}%, {} rows", table, fraction * 100, progress.rows);
  }
}

}  // namespace headrace::cli
