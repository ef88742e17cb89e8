#include "engine/duckdb/connection.h"

#include <arrow-adbc/adbc.h>
#include <arrow-adbc/adbc_driver_manager.h>
#include <arrow/array/array_binary.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include <cerrno>
#include <utility>

#include "base/log.h"
#include "change/arrow.h"
#include "engine/duckdb/full_disk.h"

// DuckDB's headers are not packaged, and this is all that we need of them.
extern "C" AdbcStatusCode duckdb_adbc_init(int version, void* driver, AdbcError* error);

namespace headrace::duckdb {
namespace {

[[noreturn]] void fail(std::string message) {
  throw_if_disk_is_full(message);
  const Retry retry = message.starts_with("INTERRUPT") ? Retry::kLater : Retry::kAfterFix;
  throw Error({.what = "DuckDB refused a statement", .cause = std::move(message), .retry = retry});
}

template <class Function, class... Args>
void call(Function function, Args... args) {
  AdbcError error{};
  const AdbcStatusCode status = function(args..., &error);
  std::string message = error.message != nullptr ? error.message : AdbcStatusCodeMessage(status);
  if (error.release != nullptr) error.release(&error);
  if (status != ADBC_STATUS_OK) fail(std::move(message));
}

class Statement {
 public:
  Statement(AdbcConnection* connection, std::string_view description) : description_(description) {
    call(AdbcStatementNew, connection, &handle_);
  }
  ~Statement() {
    AdbcStatementRelease(&handle_, nullptr);
    log::debug("{:.2f} ms: {}", watch_.elapsed().count() * 1e3, description_);
  }
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;

  AdbcStatement* get() { return &handle_; }

 private:
  AdbcStatement handle_{};
  std::string_view description_;
  Stopwatch watch_;
};

// DuckDB releases a batch as soon as it is done with the first column, which it is at once if it has to
// convert that one, and then reads the others. So it is only lent the batches.
class LendingStream {
 public:
  explicit LendingStream(std::span<const Batch> batches)
      : rest_(batches), schema_(batches.front()->schema()) {}
  ~LendingStream() {
    for (ArrowArray& array : lent_) array.release(&array);
  }
  LendingStream(const LendingStream&) = delete;
  LendingStream& operator=(const LendingStream&) = delete;

  ArrowArrayStream handle() {
    return {.get_schema =
                [](ArrowArrayStream* self, ArrowSchema* out) {
                  return arrow::ExportSchema(*of(self).schema_, out).ok() ? 0 : EINVAL;
                },
            .get_next = [](ArrowArrayStream* self, ArrowArray* out) { return of(self).lend(*out); },
            .get_last_error = [](ArrowArrayStream*) { return "a batch cannot be exported"; },
            .release = [](ArrowArrayStream* self) { self->release = nullptr; },
            .private_data = this};
  }

 private:
  static LendingStream& of(ArrowArrayStream* self) {
    return *static_cast<LendingStream*>(self->private_data);
  }

  int lend(ArrowArray& out) {
    out = {};
    if (rest_.empty()) return 0;
    if (!arrow::ExportRecordBatch(*rest_.front(), &out).ok()) return EINVAL;
    rest_ = rest_.subspan(1);
    lent_.push_back(out);
    out.release = [](ArrowArray* self) { self->release = nullptr; };
    return 0;
  }

  std::span<const Batch> rest_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<ArrowArray> lent_;
};

}  // namespace

Instance::Instance() : database_(std::make_unique<AdbcDatabase>()) {
  call(AdbcDatabaseNew, database_.get());
  call(AdbcDriverManagerDatabaseSetInitFunc, database_.get(), duckdb_adbc_init);
  call(AdbcDatabaseInit, database_.get());
}

Instance::~Instance() { AdbcDatabaseRelease(database_.get(), nullptr); }

Connection::Connection(Instance& instance) : connection_(std::make_unique<AdbcConnection>()) {
  call(AdbcConnectionNew, connection_.get());
  call(AdbcConnectionInit, connection_.get(), instance.database_.get());
}

Connection::~Connection() { AdbcConnectionRelease(connection_.get(), nullptr); }

void Connection::execute(const std::string& sql) {
  Statement statement(connection_.get(), sql);
  call(AdbcStatementSetSqlQuery, statement.get(), sql.c_str());
  call(AdbcStatementExecuteQuery, statement.get(), nullptr, nullptr);
}

void Connection::stream(const std::string& sql, const std::function<void(const Batch&)>& consume) {
  Statement statement(connection_.get(), sql);
  call(AdbcStatementSetSqlQuery, statement.get(), sql.c_str());
  ArrowArrayStream stream{};
  (void)take_interrupt();
  call(AdbcStatementExecuteQuery, statement.get(), &stream, nullptr);
  const auto reader = require(arrow::ImportRecordBatchReader(&stream));
  for (const auto& batch : *reader) {
    if (!batch.ok()) {
      if (batch.status().message().starts_with("INTERRUPT") && !take_interrupt()) throw LostError();
      fail(batch.status().message());
    }
    try {
      consume(*batch);
    } catch (...) {
      // A parallel statement that is merely dropped can leave tasks behind that fail another one.
      interrupt();
      for (Batch rest; reader->ReadNext(&rest).ok() && rest;) {
      }
      throw;
    }
  }
}

std::vector<std::vector<std::string>> Connection::texts(const std::string& sql) {
  std::vector<std::vector<std::string>> rows;
  stream(sql, [&](const Batch& batch) {
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      auto& cells = rows.emplace_back();
      for (const auto& column : batch->columns()) {
        const auto& texts = dynamic_cast<const arrow::StringArray&>(*column);
        cells.emplace_back(texts.IsNull(row) ? std::string_view() : texts.GetView(row));
      }
    }
  });
  return rows;
}

void Connection::append(const TableAddress& table, std::span<const Batch> batches) {
  if (batches.empty()) return;
  const std::string description = "append to " + table.table;
  LendingStream lender(batches);
  Statement statement(connection_.get(), description);
  const auto set = [&](const char* key, const char* value) {
    call(AdbcStatementSetOption, statement.get(), key, value);
  };
  set(ADBC_INGEST_OPTION_TARGET_CATALOG, table.catalog.c_str());
  set(ADBC_INGEST_OPTION_TARGET_DB_SCHEMA, table.schema.c_str());
  set(ADBC_INGEST_OPTION_TARGET_TABLE, table.table.c_str());
  set(ADBC_INGEST_OPTION_MODE, ADBC_INGEST_OPTION_MODE_APPEND);
  ArrowArrayStream stream = lender.handle();
  call(AdbcStatementBindStream, statement.get(), &stream);
  call(AdbcStatementExecuteQuery, statement.get(), nullptr, nullptr);
}

void Connection::interrupt() {
  const std::scoped_lock lock(interrupt_mutex_);
  interrupted_ = true;
  AdbcConnectionCancel(connection_.get(), nullptr);
}

bool Connection::take_interrupt() {
  const std::scoped_lock lock(interrupt_mutex_);
  return std::exchange(interrupted_, false);
}

}  // namespace headrace::duckdb
