#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>

#include "capture/postgres/server.h"

namespace headrace::postgres {

struct ReplayState {
  bool in_recovery = false;
  bool pause_wanted = false;
  bool paused = false;
  LogOffset replayed = 0;
  LogOffset received = 0;  // 0 on a standby that reads an archive.
  bool receiving = false;
  std::optional<LogOffset> sent;  // As far as the primary has said, and our role may see.
  Micros last_commit = 0;         // The last one replayed. 0 if there is none since the server started.
  Micros now = 0;
  std::string started;  // Tells one run of the server from another.
};

[[nodiscard]] ReplayState read_replay_state(Connection& connection);

// Pauses and resumes a standby's replay. The pause is one flag for the whole server, and outlives us, so
// a file notes that it is ours. Use from any thread.
class Replay {
 public:
  Replay(std::shared_ptr<Server> server, std::filesystem::path note);

  // Replay stands still as long as any such pointer lives, unless someone else resumes it.
  [[nodiscard]] std::shared_ptr<void> freeze(const std::stop_token& stop);
  // Ends a pause of ours that nothing holds, as after a kill or a lost connection.
  void resume_if_abandoned();
  [[nodiscard]] bool pause_is_ours() const { return std::filesystem::exists(note_); }

 private:
  void release();
  void resume();

  std::shared_ptr<Server> server_;
  std::filesystem::path note_;
  std::mutex mutex_;
  int holders_ = 0;
};

}  // namespace headrace::postgres
