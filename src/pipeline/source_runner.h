#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "pipeline/copy_job.h"
#include "pipeline/models.h"

namespace headrace {

// A configured source, with what any thread may know of it.
class SourceLink {
 public:
  struct View {
    std::string state = "not running";
    std::optional<Position> reached;   // May be ahead of the stored position, though with no changes between.
    std::optional<Micros> current_at;  // Everything committed before this is visible.
    std::optional<Problem> problem;
  };

  SourceLink(std::string name, std::string identity, std::unique_ptr<Source> source)
      : name(std::move(name)), identity(std::move(identity)), source(std::move(source)) {}

  [[nodiscard]] View view() const {
    const std::scoped_lock lock(mutex_);
    return view_;
  }

  void show(View view) {
    const std::scoped_lock lock(mutex_);
    view_ = std::move(view);
  }

  std::string name;
  std::string identity;
  std::unique_ptr<Source> source;
  Gate gate;

 private:
  mutable std::mutex mutex_;
  View view_;
};

struct SourceContext {
  Store* store = nullptr;
  Sessions* sessions = nullptr;
  Models* models = nullptr;
  Bell* bell = nullptr;
  std::string home;
  std::size_t epoch_bytes = 0;
  std::size_t copy_workers = 1;
  std::function<void(const CopyProgress&)> on_copy_progress;
  // The log of an archive can stand still while a table is copied, so that no history misses a change.
  bool log_waits = false;
};

// Takes one source from its first copy to following, and back to following after any mishap. It never
// waits on the network itself. Use from the pipeline's thread.
//
// A table without a good copy gets a fresh one in the background, while the log goes on for the others but
// is not acknowledged. The log is then read again from the copy's snapshot for that table alone, and once
// it stands with the others the fresh copy is swapped in.
class SourceRunner {
 public:
  SourceRunner(SourceLink& link, SourceContext context, std::optional<Inspection> inspection);

  // Spares the source reading beyond `offset`. Call before the first step.
  void end_at(LogOffset offset) { goal_ = offset; }
  // Does the next piece of work, and returns whether there was any.
  bool step();
  // Stores and acknowledges the position, and closes the connections.
  void finish();

  [[nodiscard]] const std::string& name() const { return link_->name; }
  [[nodiscard]] bool reached(LogOffset offset) const { return reached_ && reached_->offset >= offset; }
  // Whether no copy is under way or about to be.
  [[nodiscard]] bool settled() const;
  // Forgets a failure that someone may have mended since, so that it is not reported without another try.
  void try_again();
  // Tries stopped tables again now.
  void hurry();
  // Why the source cannot be followed, after this many attempts in a row.
  [[nodiscard]] const std::optional<Problem>& failure() const { return failure_; }
  [[nodiscard]] int failures() const { return reconnect_.failures(); }
  // Drops a table's claim to be current, so that it is copied again.
  void resync(const RelationName& table, const std::string& reason);

 private:
  [[nodiscard]] const Catalog& catalog() const { return context_.store->catalog(); }
  [[nodiscard]] const SourceRecord& record() const { return catalog().sources.at(name()); }
  [[nodiscard]] std::map<RelationName, TableRecord> tables() const;
  [[nodiscard]] TableRecord stopped(TableRecord table, const Problem& problem) const;

  [[nodiscard]] bool lacks_a_pull() const;
  void start_job();
  void start_feed();
  bool take_news();
  void handle(const CopyJob::Surveyed& news);
  void handle(const CopyJob::Restarted& news);
  void handle(const CopyJob::Copied& news);
  void handle(const CopyJob::Failed& news);
  void handle(const CopyJob::Done& news);
  bool take_intake();
  void store_position();
  void acknowledge();
  void promote();
  void fail(const std::exception_ptr& failure);
  void show();

  SourceLink* link_;
  SourceContext context_;
  std::optional<Inspection> inspection_;

  std::optional<LogOffset> goal_;
  LogOffset owed_ = 0;  // A log that waited has to get here for its copies to be current.
  std::unique_ptr<Feed> feed_;
  std::unique_ptr<CopyJob> job_;
  bool job_wanted_ = true;
  bool restart_wanted_ = false;
  bool tables_changed_ = false;  // By the running job.
  bool awaits_promotion_ = true;
  LogOffset job_floor_ = 0;
  Stopwatch job_watch_;
  Stopwatch stored_watch_;

  std::optional<Position> reached_;  // Unset until the source has confirmed that its log continues.
  std::optional<Micros> current_at_;
  std::optional<Problem> failure_;
  Backoff reconnect_{std::chrono::milliseconds(200), std::chrono::seconds(10)};
  Backoff recopy_{std::chrono::seconds(5), std::chrono::minutes(10)};
  int quick_copies_ = 0;
};

}  // namespace headrace
