#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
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
  // The life of `run`. Waits, saying so, while others hold the warehouse, and gives way to each Takeover.
  static void keep_running(const Project& project, const RunOptions& options, const std::stop_token& stop);

  Host(const Project& project, serve::Lock lock);
  ~Host();
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  [[nodiscard]] Installation& installation() { return *installation_; }

  // Installation::run, with its progress shown. Commands that its end cuts short are handed back.
  void run(RunOptions options, const std::stop_token& stop);

 private:
  // Nothing if stopped first.
  [[nodiscard]] static std::unique_ptr<Host> open(const Project& project, const std::stop_token& stop);
  int handle(const serve::Request& request, Output& output, const std::stop_token& stop);

  std::filesystem::path folder_;
  serve::Lock lock_;
  std::unique_ptr<Installation> installation_;
  std::atomic<bool> ends_by_itself_ = false;
  std::stop_source closing_;
  std::stop_source giving_way_;
  serve::ControlServer server_;
};

// The right to replace the warehouse's file. No host starts while one exists.
class Takeover {
 public:
  // Throws if there is another.
  Takeover(const Project& project, const Invocation& invocation);

  [[nodiscard]] bool interrupts_run() const;
  // Has `run` close the warehouse, waits for any other host, and calls `work`; again, if it finds the
  // warehouse held by a reader. `run` goes on once this object is gone, or its process.
  void perform(Output& output, const std::function<void()>& work) const;

 private:
  std::filesystem::path folder_;
  serve::Lock lock_;
};

// Each of these has the command's `perform` called by the host, and differs in what it does without one.

// Opens the warehouse to read it.
int perform_reading(const Invocation& invocation, Output& output, Purpose purpose);
// Becomes the host, and follows the sources until the command is done.
int perform_following(const Invocation& invocation, Output& output);
// Waits for a `run` that is starting, and otherwise throws. Nothing if the deadline passes.
std::optional<int> perform_in_run(const Invocation& invocation, Output& output, serve::Deadline deadline);

}  // namespace headrace::cli
