// Planning small statements is mostly allocation, so every library's `new` goes to a faster allocator.
#ifndef __SANITIZE_ADDRESS__
#include <mimalloc-new-delete.h>
#endif

#include <csignal>
#include <exception>

#include "cli/arguments.h"
#include "cli/output/console.h"

namespace headrace::cli {
namespace {

int run_program(int count, char** words) {
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size then reads as a full disk.
  Console console;
  try {
    const auto invocation = parse_arguments(count, words, console);
    return invocation ? command_named(invocation->command).start(*invocation, console) : kSuccess;
  } catch (const OutputClosed&) {
    return kFailure;
  } catch (const UsageError& error) {
    show_error(console, error.problem());
    return kWrongUsage;
  } catch (const Error& error) {
    show_error(console, error.problem());
  } catch (const std::exception& error) {
    show_error(console, {.what = "internal error", .cause = error.what()});
  }
  return kFailure;
}

}  // namespace
}  // namespace headrace::cli

int main(int count, char** words) { return headrace::cli::run_program(count, words); }
