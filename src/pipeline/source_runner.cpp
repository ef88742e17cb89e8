#include "pipeline/source_runner.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/failpoint.h"
#include "base/log.h"
#include "pipeline/stops.h"

namespace headrace {
namespace {

using namespace std::chrono_literals;

// How often the position is stored while only others' changes move it.
constexpr auto kIdleStoreInterval = 2s;
// How often the source's catalog is searched for new tables.
constexpr auto kSurveyInterval = 5min;
// Copying for a table that stays broken may take this share of the time.
constexpr int kPausePerCopy = 20;
// So many copies may follow each other at once; after that, they too wait for the back-off.
constexpr int kMostQuickCopies = 8;
constexpr auto kQuietAfter = 10s;

}  // namespace

SourceRunner::SourceRunner(SourceLink& link, SourceContext context, std::optional<Inspection> inspection)
    : link_(&link), context_(std::move(context)), inspection_(std::move(inspection)) {
  restart_wanted_ = !record().position || record().identity != link.identity;
}

std::map<RelationName, TableRecord> SourceRunner::tables() const {
  std::map<RelationName, TableRecord> own;
  for (const auto& entry : catalog().tables) {
    if (entry.second.source == name()) own.insert(entry);
  }
  return own;
}

TableRecord SourceRunner::stopped(TableRecord table, const Problem& problem) const {
  table.stop = make_stop(problem, true, table.stop, {name()}, catalog());
  table.fresh.reset();
  return table;
}

bool SourceRunner::step() {
  const auto is_stopped = [&](const auto& entry) {
    return entry.second.source == name() && entry.second.stop;
  };
  if (!job_ && (job_watch_.elapsed() > kSurveyInterval ||
                (recopy_.due() && std::ranges::any_of(catalog().tables, is_stopped)))) {
    job_wanted_ = true;
  }
  if (reconnect_.due()) {
    if (job_wanted_ && !job_) start_job();
    const bool waits = context_.log_waits ? job_ || awaits_promotion_ : job_ && tables_changed_;
    if (!feed_ && !restart_wanted_ && !waits) start_feed();
  }
  const bool news = job_ && take_news();
  const bool intake = feed_ && take_intake();
  if (awaits_promotion_ && !job_) promote();
  if (!job_ && lacks_a_pull()) job_wanted_ = true;
  if (reached_ && stored_watch_.elapsed() > kIdleStoreInterval) store_position();
  show();
  return news || intake;
}

bool SourceRunner::lacks_a_pull() const {
  return std::ranges::any_of(context_.models->pulls(name()), [&](const Table& pull) {
    const TableRecord& record = catalog().tables.at(pull.name);
    return !record.current && !record.fresh && !record.stop;
  });
}

void SourceRunner::start_job() {
  store_position();
  if (context_.log_waits) feed_.reset();
  job_wanted_ = false;
  tables_changed_ = false;
  job_floor_ = record().position ? record().position->offset : 0;
  job_watch_ = {};
  job_ = std::make_unique<CopyJob>(
      *link_->source, *context_.store, *context_.bell,
      CopyOrder{std::exchange(inspection_, std::nullopt), restart_wanted_, tables(),
                context_.models->pulls(name()), context_.copy_workers, context_.on_copy_progress});
}

void SourceRunner::start_feed() {
  std::vector<TableCopy> copies;
  for (const auto& [table_name, table] : tables()) {
    if (table.fresh) copies.push_back(*table.fresh);
    if (table.current && !table.stop) copies.push_back(*table.current);
  }
  feed_ =
      std::make_unique<Feed>(*link_->source, context_.store->engine(), link_->gate, *context_.bell,
                             FeedOrder{std::move(copies), *record().position, goal_, context_.epoch_bytes});
}

bool SourceRunner::take_news() {
  const std::vector<CopyJob::News> news = job_->take();
  for (const CopyJob::News& each : news) std::visit([&](const auto& item) { handle(item); }, each);
  return !news.empty();
}

void SourceRunner::handle(const CopyJob::Surveyed& news) {
  CatalogEdit edit;
  std::map<RelationName, TableRecord> known = tables();
  for (const RelationName& table : news.wanted) {
    if (known.erase(table) == 0) edit.tables[table] = TableRecord{.source = name()};
  }
  for (const auto& [table, problem] : news.refused) known.try_emplace(table, TableRecord{.source = name()});
  for (const auto& [table, record] : known) {
    const auto refused = news.refused.find(table);
    if (table.name.starts_with(kOwnPrefix) && context_.models->reads(table))
      continue;  // A pull that is newer than the job.
    if (refused == news.refused.end() && !context_.models->reads(table)) {
      log::info("{} is no longer followed, and leaves the warehouse", table.text());
      edit.tables[table] = std::nullopt;
      continue;
    }
    const Problem problem =
        refused != news.refused.end()
            ? refused->second
            : Problem{.what = "cannot follow " + table.text(),
                      .cause = "the source no longer offers it, and a model reads it",
                      .fix = "see `headrace check`; bring the table back, or change the model"};
    if (record.stop && record.stop->problem == problem) continue;
    log::warning("{}", problem.text());
    edit.tables[table] = stopped(record, problem);
  }
  if (!edit.empty()) context_.models->revise(edit);
}

void SourceRunner::handle(const CopyJob::Restarted& news) {
  SourceRecord next{link_->identity, context_.home, news.position};
  if (record().position) next.position->clock = std::max(news.position.clock, record().position->clock + 1);
  next.kept_since = next.position->clock;
  CatalogEdit edit{.sources = {{name(), next}}};
  const Problem restarted{.what = "source " + name() + " is being copied again",
                          .cause = "its log was started anew"};
  for (const auto& [table, record] : tables()) {
    if (record.current || record.fresh)
      edit.tables[table] = stopped(record, record.stop ? record.stop->problem : restarted);
  }
  if (edit.tables.empty()) {
    context_.store->commit(*context_.sessions->borrow(), edit);
  } else {
    context_.models->revise(edit);
  }
  restart_wanted_ = false;
  tables_changed_ = true;
  job_floor_ = news.position.offset;
  reached_ = next.position;
}

void SourceRunner::handle(const CopyJob::Copied& news) {
  TableRecord table = catalog().tables.at(news.copy.table.name);
  table.fresh = news.copy;
  if (context_.log_waits || (!feed_ && news.copy.joins_at == record().position->offset))
    table.fresh->joins_at.reset();
  context_.store->commit(*context_.sessions->borrow(), {.tables = {{news.copy.table.name, table}}});
  tables_changed_ = true;
}

void SourceRunner::handle(const CopyJob::Failed& news) {
  const TableRecord& table = catalog().tables.at(news.table);
  if (table.stop && table.stop->problem == news.problem) return;
  log::warning("{}", news.problem.text());
  context_.store->commit(*context_.sessions->borrow(),
                         {.tables = {{news.table, stopped(table, news.problem)}}});
}

void SourceRunner::handle(const CopyJob::Done& news) {
  job_.reset();
  if (tables_changed_) {
    store_position();
    feed_.reset();
    awaits_promotion_ = true;
    if (context_.log_waits) owed_ = link_->source->barrier();
    if (goal_) goal_ = std::max(*goal_, owed_);
    context_.models->reshape();
  }
  const bool mended = std::ranges::all_of(
      tables(), [](const auto& entry) { return !entry.second.stop || entry.second.fresh; });
  if (mended) recopy_.succeeded();
  recopy_.failed(kPausePerCopy * job_watch_.elapsed());
  job_watch_ = {};
  if (!news.failure) return;
  job_wanted_ = true;
  fail(news.failure);
}

bool SourceRunner::take_intake() {
  Epoch epoch{.source = name()};
  try {
    std::optional<Intake> taken = feed_->take();
    if (!taken) return false;
    epoch.intake = std::move(*taken);
  } catch (const Error&) {
    feed_.reset();
    fail(std::current_exception());
    return true;
  }
  const auto is_faulty = [](const auto& entry) { return entry.second.fault.has_value(); };
  const bool needs_copy = std::ranges::any_of(epoch.intake.tables, [&](const auto& entry) {
    return is_faulty(entry) && (!context_.log_waits || entry.second.fault->needs_copy);
  });
  // The other tables go back too, and read on together with the copy.
  const bool goes_back = needs_copy && context_.log_waits;
  if (goes_back) {
    std::erase_if(epoch.intake.tables, std::not_fn(is_faulty));
    epoch.intake.position = *record().position;
    epoch.intake.behind = true;
  }
  const Position position = epoch.intake.position;
  if (!epoch.intake.behind) current_at_ = epoch.intake.read_at;
  for (const TableCopy& copy : feed_->tables()) {
    if (!copy.joins_at || position.offset < *copy.joins_at) continue;
    const auto table = catalog().tables.find(copy.table.name);
    if (table != catalog().tables.end() && table->second.fresh && table->second.fresh->joins_at &&
        table->second.fresh->relation.number == copy.relation.number) {
      epoch.joining.push_back(copy.table.name);
    }
  }
  if (!epoch.intake.tables.empty() || !epoch.joining.empty()) {
    context_.models->apply(std::move(epoch));
    stored_watch_ = {};
    acknowledge();
  }
  reached_ = position;
  if (goes_back) feed_.reset();
  if (needs_copy) {
    if (job_watch_.elapsed() > kQuietAfter) quick_copies_ = 0;
    job_wanted_ = job_wanted_ || ++quick_copies_ <= kMostQuickCopies;
  }
  if (failure_ && !job_wanted_ && !job_) {
    log::info("source {} is followed again", name());
    failure_.reset();
    reconnect_.succeeded();
  }
  return true;
}

void SourceRunner::store_position() {
  stored_watch_ = {};
  if (!reached_ || reached_->offset <= record().position->offset) return;
  SourceRecord next = record();
  next.position = reached_;
  context_.store->commit(*context_.sessions->borrow(), {.sources = {{name(), next}}});
  acknowledge();
}

// A fresh copy needs the log from its snapshot on, and a running job's snapshot is not known yet.
void SourceRunner::acknowledge() {
  if (!feed_) return;
  LogOffset offset = job_ ? job_floor_ : record().position->offset;
  for (const auto& [table_name, table] : catalog().tables) {
    if (table.source == name() && table.fresh && table.fresh->joins_at)
      offset = std::min(offset, *table.fresh->joins_at);
  }
  failpoint("before acknowledging");
  feed_->acknowledge(offset);
}

void SourceRunner::promote() {
  CatalogEdit edit;
  for (auto [table_name, table] : tables()) {
    if (!table.fresh) continue;
    if (table.fresh->joins_at) return;
    if (table.current && table.stop && table.stop->at.contains(name())) {
      edit.gaps.push_back({table_name.text(), table.stop->at.at(name()).clock, record().position->clock,
                           table.stop->problem.cause});
    }
    edit.tables[table_name] = TableRecord{.source = name(), .current = table.fresh};
  }
  awaits_promotion_ = false;
  if (!edit.empty()) context_.models->revise(edit);
}

void SourceRunner::fail(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const GapError& gap) {
    log::warning("{}\n  every table is copied again; histories keep their versions, and the gap is recorded",
                 gap.what());
    if (job_) job_->stop();
    job_.reset();
    feed_.reset();
    reached_.reset();
    job_wanted_ = restart_wanted_ = true;
    CatalogEdit edit;
    for (const auto& [table, record] : tables()) edit.tables[table] = stopped(record, gap.problem());
    context_.models->revise(edit);
  } catch (const WriteFailure&) {
    throw;
  } catch (const Error& error) {
    if (failure_ != error.problem()) log::warning("{}; trying again", error.what());
    failure_ = error.problem();
    reconnect_.failed();
  }
}

bool SourceRunner::settled() const {
  return !job_ && !job_wanted_ && !awaits_promotion_ && (owed_ == 0 || reached(owed_));
}

void SourceRunner::try_again() {
  if (!failure_ || failure_->retry == Retry::kLater) return;
  failure_.reset();
  reconnect_.succeeded();
}

void SourceRunner::hurry() {
  quick_copies_ = 0;
  if (std::ranges::any_of(tables(),
                          [](const auto& entry) { return entry.second.stop && !entry.second.fresh; }))
    job_wanted_ = true;
}

void SourceRunner::resync(const RelationName& table, const std::string& reason) {
  store_position();
  const Problem problem{.what = table.text() + " is being copied again", .cause = reason};
  context_.models->revise({.tables = {{table, stopped(catalog().tables.at(table), problem)}}});
  job_wanted_ = true;
}

void SourceRunner::show() {
  const char* state = "following";
  if (restart_wanted_ || (job_ && tables_changed_)) state = "copying";
  if (failure_) state = failure_->retry == Retry::kLater ? "reconnecting" : "stopped";
  link_->show({state, reached_, current_at_, failure_});
}

void SourceRunner::finish() {
  if (job_) {
    job_->stop();
    for (const CopyJob::News& news : job_->take()) {
      if (const auto* copied = std::get_if<CopyJob::Copied>(&news);
          copied != nullptr && !restart_wanted_ && catalog().tables.contains(copied->copy.table.name)) {
        handle(*copied);
      }
    }
  }
  store_position();
  job_.reset();
  feed_.reset();
  link_->show({});
}

}  // namespace headrace
