#include "capture/postgres/standby/replay.h"

#include <utility>

#include "base/failpoint.h"
#include "base/log.h"
#include "capture/polled/polled_source.h"
#include "project/files.h"

namespace headrace::postgres {

ReplayState read_replay_state(Connection& connection) {
  const Row row = connection
                      .query(R"(SELECT pg_is_in_recovery(),
      CASE WHEN pg_is_in_recovery() THEN pg_get_wal_replay_pause_state() END,
      pg_last_wal_replay_lsn(), pg_last_wal_receive_lsn(),
      EXISTS (SELECT FROM pg_stat_wal_receiver WHERE coalesce(status = 'streaming', true)),
      (SELECT latest_end_lsn FROM pg_stat_wal_receiver),
      (extract(epoch FROM pg_last_xact_replay_timestamp()) * 1000000)::bigint,
      (extract(epoch FROM clock_timestamp()) * 1000000)::bigint, pg_postmaster_start_time())")
                      .at(0);
  return {.in_recovery = row.flag(0),
          .pause_wanted = row.text(1).starts_with("pause"),
          .paused = row.text(1) == "paused",
          .replayed = row.lsn(2),
          .received = row.lsn(3),
          .receiving = row.flag(4),
          .sent = row.text(5).empty() ? std::nullopt : std::optional(row.lsn(5)),
          .last_commit = row.number(6),
          .now = row.number(7),
          .started = row.text(8)};
}

Replay::Replay(std::shared_ptr<Server> server, std::filesystem::path note)
    : server_(std::move(server)), note_(std::move(note)) {}

std::shared_ptr<void> Replay::freeze(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  ++holders_;
  lock.unlock();
  std::shared_ptr<void> hold(this, [](Replay* self) { self->release(); });

  const Lease connection = server_->lease(stop);
  for (ReplayState state = read_replay_state(*connection); !state.paused;
       state = read_replay_state(*connection)) {
    if (state.pause_wanted) {
      pause_for(std::chrono::milliseconds(1), stop);
      continue;
    }
    write_new_file(note_, "Headrace has paused the standby's replay, and resumes it at its next start.\n");
    connection->query("SELECT pg_wal_replay_pause()", stop);
  }
  failpoint("replay paused");
  return hold;
}

void Replay::release() {
  const std::scoped_lock lock(mutex_);
  if (--holders_ > 0) return;
  try {
    resume();
  } catch (const Error& error) {
    log::warning("the standby's replay stays paused until it can be reached: {}", error.what());
  }
}

void Replay::resume_if_abandoned() {
  const std::scoped_lock lock(mutex_);
  if (holders_ == 0) resume();
}

void Replay::resume() {
  if (!pause_is_ours()) return;
  server_->lease()->query("SELECT pg_wal_replay_resume() WHERE pg_is_in_recovery()");
  std::error_code ignored;
  std::filesystem::remove(note_, ignored);
}

}  // namespace headrace::postgres
