#include <csignal>
#include <exception>

#include "cli/arguments.h"
#include "cli/output/console.h"

int main(int count, char** words) {
  using namespace headrace::cli;
  (void)std::signal(SIGPIPE, SIG_IGN);
  Console console;
  try {
    const auto invocation = parse_arguments(count, words, console);
    return invocation ? command_named(invocation->command).start(*invocation, console) : kSuccess;
  } catch (const OutputClosed&) {
    return kFailure;
  } catch (const UsageError& error) {
    show_error(console, error.problem());
    return kWrongUsage;
  } catch (const headrace::Error& error) {
    show_error(console, error.problem());
  } catch (const std::exception& error) {
    show_error(console, {.what = "internal error", .cause = error.what()});
  }
  return kFailure;
}
