#include "store/copy_writer.h"

#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>

#include "base/log.h"
#include "change/arrow.h"

namespace headrace {

CopyWriter::CopyWriter(Store& store, std::size_t workers) : store_(&store), workers_(workers) {
  for (Worker& worker : workers_) worker.session = store.engine().connect();
}

CopyWriter::~CopyWriter() {
  try {
    abandon();
  } catch (const Error& error) {
    log::debug("an unfinished copy stays until the next start: {}", error.what());
  }
}

void CopyWriter::begin(const Table& table) {
  abandon();
  rows_ = 0;
  layout_ = store_->create(*workers_.front().session, table.columns,
                           table.key.empty() ? std::nullopt : std::optional(table.key));
}

std::int64_t CopyWriter::add(std::size_t worker, const Batch& rows) {
  const std::int64_t count = rows->num_rows();
  const std::int64_t first = rows_.fetch_add(count);
  arrow::Int64Builder ids;
  require(ids.Reserve(count));
  for (std::int64_t id = first; id < first + count; ++id) ids.UnsafeAppend(id);
  Batch stored = require(rows->AddColumn(rows->num_columns(), "id", require(ids.Finish())));
  stored = require(stored->AddColumn(stored->num_columns(), "since",
                                     require(arrow::MakeArrayOfNull(arrow::int64(), count))));

  Worker& own = workers_.at(worker);
  if (!own.transaction) own.transaction.emplace(*own.session);
  own.session->append(layout_->rows_table(), stored);
  return first + count;
}

std::int64_t CopyWriter::fill(const plan::Plan& rows) { return rows_ = layout_->fill(session(), rows); }

RelationRecord CopyWriter::finish() {
  for (Worker& worker : workers_) {
    if (worker.transaction) worker.transaction->commit();
    worker.transaction.reset();
  }
  if (store_->open(*workers_.front().session, layout_->record()).rows() != rows_) {
    throw Error({.what = "cannot store a copy",
                 .cause = "the warehouse did not take all rows",
                 .fix = "check its disk's free space"});
  }
  return std::exchange(layout_, std::nullopt)->record();
}

void CopyWriter::abandon() {
  for (Worker& worker : workers_) worker.transaction.reset();
  if (layout_) store_->discard(*workers_.front().session, std::exchange(layout_, std::nullopt)->record());
}

}  // namespace headrace
