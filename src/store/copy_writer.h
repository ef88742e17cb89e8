#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "store/store.h"

namespace headrace {

// Fills new relations with a source's rows, each worker through a connection of its own.
class CopyWriter {
 public:
  CopyWriter(Store& store, std::size_t workers);
  ~CopyWriter();
  CopyWriter(const CopyWriter&) = delete;
  CopyWriter& operator=(const CopyWriter&) = delete;

  // Drops the relation before, unless it was finished.
  void begin(const Table& table);
  // Calls with different workers may overlap. Returns the number of rows so far.
  std::int64_t add(std::size_t worker, const Batch& rows);
  // Instead of `add`: takes all rows from a plan made in `session()`, whose fields go by place.
  std::int64_t fill(const plan::Plan& rows);
  [[nodiscard]] Session& session() { return *workers_.front().session; }
  // The rows are durable when this returns.
  [[nodiscard]] RelationRecord finish();

 private:
  struct Worker {
    std::unique_ptr<Session> session;
    std::optional<Transaction> transaction;
  };

  void abandon();

  Store* store_;
  std::vector<Worker> workers_;
  std::optional<Layout> layout_;
  std::atomic<std::int64_t> rows_{0};
};

}  // namespace headrace
