#include "pipeline/copy_job.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/failpoint.h"
#include "base/threads.h"
#include "pipeline/archive_rows.h"
#include "store/copy_writer.h"

namespace headrace {
namespace {

bool has_good_copy(const CopyOrder& order, const Table& table) {
  const auto known = order.known.find(table.name);
  if (order.restart_log || known == order.known.end()) return false;
  const TableRecord& record = known->second;
  return record.fresh || (record.current && !record.stop);
}

}  // namespace

CopyJob::CopyJob(Source& source, Store& store, Bell& bell, CopyOrder order)
    : bell_(&bell), thread_([this, &source, &store, order = std::move(order)](const std::stop_token& stop) {
        try {
          run(source, store, order, stop);
          post(Done{});
        } catch (...) {
          post(Done{std::current_exception()});
        }
      }) {}

void CopyJob::run(Source& source, Store& store, const CopyOrder& order, const std::stop_token& stop) {
  Inspection inspection = order.inspection ? *order.inspection : source.inspect();
  if (!inspection.problems.empty()) throw Error(inspection.problems.front());
  std::ranges::copy(order.pulls, std::back_inserter(inspection.tables));
  Surveyed survey{.refused = inspection.refused};
  std::vector<RelationName> to_copy;
  for (const Table& table : inspection.tables) {
    survey.wanted.push_back(table.name);
    if (!has_good_copy(order, table)) to_copy.push_back(table.name);
  }
  post(std::move(survey));
  source.publish(inspection.tables);
  if (to_copy.empty() && !order.restart_log) return;

  const std::unique_ptr<Snapshot> snapshot = order.restart_log ? source.start(stop) : source.snapshot(stop);
  failpoint("snapshot taken");
  if (order.restart_log) post(Restarted{snapshot->position()});
  // Side by side, because a small table is mostly round trips and commits.
  std::atomic<std::size_t> next = 0;
  side_by_side(std::min(order.workers, to_copy.size()), stop,
               [&](std::size_t, const std::stop_token& aborted) {
                 CopyWriter writer(store, order.workers);
                 for (std::size_t table = next++; table < to_copy.size(); table = next++)
                   copy(*snapshot, writer, to_copy[table], order, aborted);
               });
}

void CopyJob::copy(Snapshot& snapshot, CopyWriter& writer, const RelationName& name, const CopyOrder& order,
                   const std::stop_token& stop) {
  CopyProgress progress{.table = name.text()};
  const auto report = [&](std::int64_t rows, double fraction, bool done) {
    const std::scoped_lock lock(progress_mutex_);
    progress = {progress.table, std::max(progress.rows, rows), std::max(progress.fraction, fraction), done};
    if (order.on_progress) order.on_progress(progress);
  };
  try {
    const auto known = order.known.find(name);
    const TableCopy* staged =
        known != order.known.end() && known->second.current ? &*known->second.current : nullptr;
    const auto pull = std::ranges::find(order.pulls, name, &Table::name);
    Archive* archive = snapshot.archive();
    const Table table = archive != nullptr
                            ? archive->adapt(name, staged != nullptr ? &staged->table : nullptr)
                            : (pull != order.pulls.end() ? snapshot.prepare(*pull) : snapshot.describe(name));
    writer.begin(table);
    if (archive == nullptr) {
      snapshot.copy(
          table,
          [&](std::size_t worker, const Batch& rows, double fraction) {
            report(writer.add(worker, rows), fraction, false);
            failpoint("copying");
          },
          stop);
    } else if (staged != nullptr) {
      report(writer.fill(archive->has_all(table) ? replayed_rows(writer.session(), *archive, table, stop)
                                                 : carried_rows(*staged, table)),
             1, false);
    }
    Copied copied{{table, writer.finish(), snapshot.position().offset}};
    failpoint("table copied");
    if (!table.hollow && (archive == nullptr || staged != nullptr)) report(0, 1, true);
    post(std::move(copied));
  } catch (const TableError& error) {
    post(Failed{name, error.problem()});
  }
}

void CopyJob::post(News news) {
  const std::scoped_lock lock(mutex_);
  news_.push_back(std::move(news));
  bell_->ring();
}

std::vector<CopyJob::News> CopyJob::take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(news_, {});
}

}  // namespace headrace
