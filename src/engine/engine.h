#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "base/error.h"
#include "change/events.h"
#include "engine/answer.h"
#include "plan/delta/changes.h"

// Where relations are stored and plans are run.
namespace headrace {

// After this, the warehouse must not be written again until it is opened anew.
class WriteFailure : public Error {
 public:
  using Error::Error;
};

// What a public name shows: a plan's fields under the user's column names.
struct View {
  std::vector<std::string> columns;
  plan::Plan plan;
};

// One connection. Use from one thread at a time, except for `interrupt`. Internal tables go by name.
// What it holds during a transaction is its own, and must not outlive it; all else any session can read.
class Session : public plan::Workspace {
 public:
  // Adds to a held result, or starts one if it is empty. The batches' columns are cast to `fields`.
  virtual void add(plan::Held& held, std::span<const Batch> batches, const plan::Fields& fields) = 0;
  // Runs a model's own text with `relations` in place of the public ones, and casts it to `fields`.
  [[nodiscard]] virtual plan::Held hold_select(const std::string& sql,
                                               const std::map<RelationName, View>& relations,
                                               const plan::Fields& fields) = 0;
  virtual void read(const plan::Plan& plan, const std::function<void(const Batch&)>& consume) = 0;
  // Requires: every field is text. NULL reads as empty.
  [[nodiscard]] virtual std::vector<std::vector<std::string>> texts(const plan::Plan& plan) = 0;
  virtual void answer(const std::string& sql, CellEncoding encoding, AnswerSink& sink) = 0;

  // All reads until the end see the warehouse as it is now.
  virtual void begin() = 0;
  virtual void commit() = 0;
  // Never throws.
  virtual void rollback() = 0;
  virtual void interrupt() = 0;

  [[nodiscard]] virtual std::vector<std::string> tables() = 0;
  virtual void create_table(const std::string& table, const std::vector<Column>& columns) = 0;
  virtual void drop_table(const std::string& table) = 0;
  // Drops `table`, and gives its name to `other`.
  virtual void replace_table(const std::string& table, const std::string& other) = 0;
  // For the next statement: a value that counts its rows from 0, in any order.
  [[nodiscard]] virtual plan::Expr serial() = 0;
  // These return the number of rows.
  virtual std::int64_t insert(const std::string& table, const plan::Plan& rows) = 0;
  // Removes the rows of `scan`, a scan of one internal table, that meet `conditions` with some row of
  // `probe`.
  virtual std::int64_t remove(const plan::Plan& scan, const plan::Plan& probe,
                              const plan::Exprs& conditions) = 0;
  // Requires: a transaction.
  virtual void append(const std::string& table, const Batch& rows) = 0;

  // The view is self-contained: any client of the engine can read it.
  virtual void publish(const RelationName& name, const View& view) = 0;
  virtual void withdraw(const RelationName& name) = 0;
};

// Rolls back unless committed.
class Transaction {
 public:
  explicit Transaction(Session& session) : session_(&session) { session.begin(); }
  ~Transaction() {
    if (session_ != nullptr) session_->rollback();
  }
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  void commit() {
    session_->commit();
    session_ = nullptr;
  }

 private:
  Session* session_;
};

// A model's text, understood.
struct BoundSelect {
  std::vector<Column> columns;
  plan::Plan plan;  // Its fields are the columns. Null if the text has a form that plans cannot express.
  std::string why_no_plan;
  std::string time_dependence;  // A function that makes the result change by itself; may be empty.
};

struct SelectText {
  std::string file;  // For errors.
  std::string sql;
};

// Understands models over relations that are merely declared. Use from one thread at a time.
class Binder {
 public:
  virtual ~Binder() = default;
  // The relations that one SELECT names, as written. Throws if it is anything else.
  [[nodiscard]] virtual std::vector<RelationName> references(const SelectText& select) = 0;
  // `keys` are sets of columns in which no two rows agree.
  virtual void declare(const RelationName& name, const std::vector<Column>& columns,
                       const std::vector<std::vector<std::size_t>>& keys) = 0;
  [[nodiscard]] virtual BoundSelect bind(const SelectText& select) = 0;
  // The same text for the same plan, in every run. Throws if the engine would not take it.
  [[nodiscard]] virtual std::string spell(const plan::Plan& plan) = 0;
};

// Outlives its sessions, binders and held results. Use from any thread.
class Engine {
 public:
  virtual ~Engine() = default;
  [[nodiscard]] virtual std::unique_ptr<Session> connect() = 0;
  [[nodiscard]] virtual std::unique_ptr<Binder> binder() = 0;
  // Frees the memory of large held results that no plan reads any more.
  virtual void sweep() = 0;
  // Makes the warehouse compact and quick to open, if no one is in the way.
  virtual void checkpoint() = 0;
  // Writes the last commit to a new file in the spill folder, for the caller to move away. The file stands
  // alone, and has no trace of deleted rows. Commits may go on meanwhile.
  [[nodiscard]] virtual std::filesystem::path copy(const std::stop_token& stop) = 0;
};

struct EngineOptions {
  std::optional<std::filesystem::path> file;  // Unset: an empty warehouse in memory.
  bool read_only = false;
  std::size_t memory_bytes = 0;
  std::filesystem::path spill_folder;
};

// Throws with Retry::kLater while another process holds the file.
[[nodiscard]] std::unique_ptr<Engine> open_engine(const EngineOptions& options);

// What follows a warehouse's path in the names of the logs that hold its latest commits.
inline constexpr std::array kLogSuffixes{".wal", ".wal.checkpoint", ".wal.recovery"};

}  // namespace headrace
