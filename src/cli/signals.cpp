#include "cli/signals.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "base/log.h"
#include "cli/command.h"

namespace headrace::cli {
namespace {

std::atomic<bool> signalled;
sem_t wake_watcher;

void on_signal(int /*number*/) {
  if (signalled.exchange(true)) _exit(kFailure);
  sem_post(&wake_watcher);
}

void mask_signals(int how) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(how, &signals, nullptr);
}

}  // namespace

StopSignals::StopSignals() {
  sem_init(&wake_watcher, 0, 0);
  (void)std::signal(SIGINT, on_signal);
  (void)std::signal(SIGTERM, on_signal);
  mask_signals(SIG_BLOCK);
  watcher_ = std::jthread([this](const std::stop_token& leave) {
    mask_signals(SIG_UNBLOCK);
    const std::stop_callback wake(leave, [] { sem_post(&wake_watcher); });
    // Stays until the end, since no other thread would take the second signal.
    while (!leave.stop_requested()) {
      sem_wait(&wake_watcher);
      if (signalled && !stop_.stop_requested()) {
        log::info("stopping; a second signal exits at once");
        stop_.request_stop();
      }
    }
  });
}

void restore_signals() {
  if (signalled) _exit(kFailure);
  (void)std::signal(SIGINT, SIG_DFL);
  (void)std::signal(SIGTERM, SIG_DFL);
  mask_signals(SIG_UNBLOCK);
}

}  // namespace headrace::cli
