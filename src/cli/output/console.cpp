#include "cli/output/console.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "cli/output/text.h"
#include "serve/descriptor.h"

namespace headrace::cli {
namespace {

bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {  // Some parents hand down a pipe that does not block.
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace

void Console::result(std::string_view text) {
  if (write_all(STDOUT_FILENO, text)) return;
  if (errno == EPIPE) throw OutputClosed();
  serve::fail_with_errno("cannot write the result");
}

void Console::message(std::string_view text) { write_all(STDERR_FILENO, text); }

void show_error(serve::Output& output, const Problem& problem) {
  output.message("error: " + harmless_lines(problem.text()) + "\n");
}

void show_warning(serve::Output& output, const Problem& problem) {
  output.message("warning: " + harmless_lines(problem.text()) + "\n");
}

}  // namespace headrace::cli
