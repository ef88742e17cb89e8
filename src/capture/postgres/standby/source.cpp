#include "capture/postgres/source.h"

#include <atomic>
#include <format>

#include "base/text.h"
#include "capture/postgres/inspection.h"
#include "capture/postgres/standby/cut.h"

namespace headrace::postgres {
namespace {

class StandbySource final : public PolledSource {
 public:
  StandbySource(const SourceSettings& settings, const SourceOptions& options)
      : PolledSource(settings, options),
        server_(std::make_shared<Server>(settings, options.identity)),
        replay_(server_, options.state_folder / ("paused-" + digest(settings.name))) {}

  Inspection inspect() override {
    const Lease connection = server_->lease();
    if (!read_replay_state(*connection).in_recovery) return {.problems = {not_a_standby()}};
    Inspection found = inspect_source(*server_, *connection);
    const Row row = connection
                        ->query(R"(SELECT has_function_privilege('pg_wal_replay_pause()', 'EXECUTE')
          AND has_function_privilege('pg_wal_replay_resume()', 'EXECUTE'),
        quote_ident(current_user), current_setting('server_encoding'), current_setting('wal_keep_size'))")
                        .at(0);
    if (!row.flag(0)) {
      found.problems.push_back(problem(
          "cannot follow", std::format("role {} lacks the privilege to pause the replay", row.text(1)),
          std::format("GRANT EXECUTE ON FUNCTION pg_wal_replay_pause(), pg_wal_replay_resume() TO {}; -- on "
                      "the primary",
                      row.text(1))));
    }
    if (row.text(2) == "SQL_ASCII") {
      found.warnings.push_back(
          problem("text that is not UTF-8 will stop its table in",
                  "the database's encoding is SQL_ASCII, which says nothing about the bytes", ""));
    }
    if (const auto function = find_block_function(settings(), *connection); !function) {
      found.warnings.push_back(function.error());
    } else if (row.text(3) == "0") {
      found.warnings.push_back(
          problem("there will be full comparisons of", "the standby keeps no log that it has replayed",
                  "ALTER SYSTEM SET wal_keep_size = '4GB'; SELECT pg_reload_conf(); -- on the standby"));
    }
    return found;
  }

  std::unique_ptr<Log> follow(std::vector<FollowedTable> tables, const Position& from) override {
    replay_.resume_if_abandoned();
    return PolledSource::follow(std::move(tables), from);
  }

  // The primary is never asked, so a commit counts once the standby has received it.
  LogOffset barrier() override {
    const ReplayState state = read_replay_state(*server_->lease());
    if (auto obstacle = obstacle_in(state)) throw Error(std::move(*obstacle));
    must_replay_ = state.received;
    return PolledSource::barrier();
  }

  LogState log_state() override {
    const Lease connection = server_->lease();
    const ReplayState state = read_replay_state(*connection);
    const auto beyond = [](LogOffset ahead, LogOffset behind) { return ahead - std::min(ahead, behind); };
    LogState log{.transport_lag_bytes =
                     state.sent.transform([&](LogOffset sent) { return beyond(sent, state.received); }),
                 .apply_lag_bytes = beyond(state.received, state.replayed),
                 .warning = obstacle_in(state)};
    if (const auto function = find_block_function(settings(), *connection); !log.warning && !function)
      log.warning = function.error();
    return log;
  }

  std::vector<std::string> detach() override {
    replay_.resume_if_abandoned();
    return {};
  }

 protected:
  std::shared_ptr<Reading> look(LogOffset offset, bool /*shared*/, const std::stop_token& stop) override {
    replay_.resume_if_abandoned();
    const ReplayState state = read_replay_state(*server_->lease(stop));
    if (!state.in_recovery) throw Error(not_a_standby());
    if (state.replayed < std::min(must_replay_.load(), state.received)) return nullptr;
    const bool is_fresh =
        state.now - state.last_commit <= std::chrono::microseconds(settings().freshness).count();
    // Under steady writes the replay never draws level, so it has only to reach what had arrived at the first
    // try.
    if (!is_fresh && awaited_ == 0) awaited_ = state.received;
    if (!is_fresh && state.replayed < std::min(awaited_.load(), state.received)) return nullptr;
    awaited_ = 0;
    return std::make_shared<Cut>(server_, replay_, offset, options().copy_workers, stop);
  }

 private:
  [[nodiscard]] Problem problem(std::string_view what, std::string cause, std::string fix,
                                Retry retry = Retry::kAfterFix) const {
    return {.what = std::format("{} source {}", what, settings().name),
            .cause = std::move(cause),
            .fix = std::move(fix),
            .place = settings().place,
            .retry = retry};
  }

  [[nodiscard]] Problem not_a_standby() const {
    return problem("cannot follow", "the server is not a standby",
                   R"(put a standby in its url, or set capture = "log" or "snapshot")");
  }

  [[nodiscard]] std::optional<Problem> obstacle_in(const ReplayState& state) const {
    if (!state.in_recovery) return not_a_standby();
    if (state.received != 0 && !state.receiving) {
      return problem("cannot catch up with", "the standby is not connected to its primary", "",
                     Retry::kLater);
    }
    if (state.pause_wanted && state.replayed < state.received && !replay_.pause_is_ours()) {
      return problem("cannot catch up with", "someone else has paused the standby's replay",
                     "SELECT pg_wal_replay_resume(); -- once they are done", Retry::kLater);
    }
    return std::nullopt;
  }

  std::shared_ptr<Server> server_;
  Replay replay_;
  std::atomic<LogOffset> must_replay_ = 0;
  std::atomic<LogOffset> awaited_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_standby_source(const SourceSettings& settings, const SourceOptions& options) {
  return std::make_unique<StandbySource>(settings, options);
}

}  // namespace headrace::postgres
