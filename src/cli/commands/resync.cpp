#include "cli/command.h"
#include "cli/dispatch.h"
#include "pipeline/installation.h"

namespace headrace::cli {
namespace {

int perform(Installation& installation, const Invocation& invocation, Output& /*output*/,
            const std::stop_token& stop) {
  installation.resync(invocation.arguments, stop);
  return kSuccess;
}

}  // namespace

Command resync_command() {
  return {.name = "resync",
          .summary = "Copy a table again, or build a model again, and swap it in",
          .examples = {"headrace resync shop.orders"},
          .arity = Arity::kOne,
          .argument = {.name = "RELATION", .help = "SOURCE.TABLE or MODEL"},
          .start = perform_following,
          .perform = perform};
}

}  // namespace headrace::cli
