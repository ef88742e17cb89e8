#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>

#include "cli/command.h"
#include "pipeline/installation.h"
#include "project/project.h"
#include "serve/lock.h"

// Only one process can have the warehouse open for writing, and then no other can read it. That process is
// the host: it holds the host lock and performs the others' commands. `run` is a host for its whole life,
// and holds the run lock besides; other commands are hosts for a moment if they need one and none is there.
namespace headrace::cli {

// Shows all of the project's problems but the last, which it throws.
[[nodiscard]] Project load_project(const Invocation& invocation, Output& output,
                                   Purpose purpose = Purpose::kAny);

// Throws if another `run` has it.
[[nodiscard]] serve::Lock take_run_lock(const Project& project, const Invocation& invocation);

// The warehouse, open for writing, and the control socket in front of it.
class Host {
 public:
  // Waits, saying so, while others hold the warehouse. Nothing if stopped first.
  [[nodiscard]] static std::unique_ptr<Host> open(const Project& project, const std::stop_token& stop);

  Host(const Project& project, serve::Lock lock);
  ~Host();
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  [[nodiscard]] Installation& installation() { return *installation_; }

  // Installation::run, with its progress shown. Commands that its end cuts short are handed back.
  void run(RunOptions options, const std::stop_token& stop);

 private:
  int handle(const serve::Request& request, Output& output, const std::stop_token& stop);

  std::filesystem::path folder_;
  serve::Lock lock_;
  std::unique_ptr<Installation> installation_;
  std::atomic<bool> ends_by_itself_ = false;
  std::stop_source closing_;
  serve::ControlServer server_;
};

// Each of these has the command's `perform` called by the host, and differs in what it does without one.

// Opens the warehouse to read it.
int perform_reading(const Invocation& invocation, Output& output, Purpose purpose);
// Becomes the host, and follows the sources until the command is done.
int perform_following(const Invocation& invocation, Output& output);
// Waits for a `run` that is starting, and otherwise throws. Nothing if the deadline passes.
std::optional<int> perform_in_run(const Invocation& invocation, Output& output, serve::Deadline deadline);

}  // namespace headrace::cli
