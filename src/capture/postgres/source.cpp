#include "capture/source.h"

#include <atomic>
#include <format>
#include <mutex>
#include <utility>

#include "capture/postgres/inspection.h"
#include "capture/postgres/log.h"
#include "capture/postgres/publication.h"
#include "capture/postgres/server.h"
#include "capture/postgres/slot.h"
#include "capture/postgres/snapshot.h"
#include "capture/postgres/source.h"

namespace headrace {
namespace postgres {
namespace {

class PostgresSource final : public Source {
 public:
  PostgresSource(const SourceSettings& settings, const SourceOptions& options)
      : server_(std::make_shared<Server>(settings, options.identity)), copy_workers_(options.copy_workers) {}

  Inspection inspect() override { return inspect_source(*server_, *server_->lease()); }

  void publish(const std::vector<Table>& tables) override {
    std::vector<RelationName> names;
    names.reserve(tables.size());
    for (const Table& table : tables) names.push_back(table.name);
    const std::scoped_lock lock(publishing_);
    publish_tables(*server_, *server_->lease(), names);
  }

  std::unique_ptr<Snapshot> start(std::stop_token stop) override {
    drop_slot(*server_->lease(stop), server_->object_name(), stop);
    return take_snapshot(server_, SlotUse::kKeep, copy_workers_, stop);
  }

  std::unique_ptr<Snapshot> snapshot(std::stop_token stop) override {
    return take_snapshot(server_, SlotUse::kDiscard, copy_workers_, stop);
  }

  std::unique_ptr<Log> follow(std::vector<FollowedTable> tables, const Position& from) override {
    auto probe = std::make_shared<CatalogProbe>(*server_);
    probe_ = probe;
    return open_log(server_, std::move(probe), std::move(tables), from);
  }

  LogOffset barrier() override {
    if (const auto probe = probe_.load().lock()) probe->provoke_check();
    return flush_log(*server_->lease());
  }

  LogState log_state() override {
    constexpr std::uint64_t kWorrying = std::uint64_t{4} << 30U;
    const SlotState slot = read_slot_state(*server_->lease(), server_->object_name());
    LogState state{.head = slot.head};
    if (slot.restart != 0 && slot.restart < slot.head) state.retained_bytes = slot.head - slot.restart;
    const std::string& name = server_->settings().name;
    if (slot.lost) {
      state.warning = gap(*server_, "the server has invalidated the slot").problem();
    } else if (slot.about_to_be_lost || state.retained_bytes > kWorrying) {
      state.warning = {
          .what = std::format("source {} keeps {} MB of log for slot {}", name, state.retained_bytes >> 20U,
                              server_->object_name()),
          .cause = slot.about_to_be_lost
                       ? "that is close to max_slot_wal_keep_size, past which the slot is lost"
                       : "the warehouse is far behind, or a transaction has been open for long",
          .fix =
              std::format("let `headrace run` catch up, or give the log up with `headrace detach {}`", name)};
    }
    return state;
  }

  std::vector<std::string> detach() override {
    const std::string& name = server_->object_name();
    const Lease connection = server_->lease();
    std::vector<std::string> removed;
    if (drop_slot(*connection, name, {})) removed.push_back("replication slot " + name);
    const Publication publication(*connection, name);
    if (!publication.exists()) return removed;
    const std::string sql = std::format("DROP PUBLICATION {};", name);
    if (!publication.is_ours()) {
      throw Error({.what = std::format("cannot remove publication {}", name),
                   .cause = "the slot is gone, but the publication belongs to another role",
                   .fix = sql});
    }
    connection->query(sql);
    removed.push_back("publication " + name);
    return removed;
  }

  [[nodiscard]] std::string offset_text(LogOffset offset) const override { return lsn_text(offset); }

 private:
  std::shared_ptr<Server> server_;
  std::size_t copy_workers_;
  std::mutex publishing_;
  std::atomic<std::weak_ptr<CatalogProbe>> probe_;  // The open log's.
};

}  // namespace

std::unique_ptr<Source> open_log_source(const SourceSettings& settings, const SourceOptions& options) {
  return std::make_unique<PostgresSource>(settings, options);
}

}  // namespace postgres
}  // namespace headrace
