#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "store/index/row_cache.h"
#include "store/layout.h"

namespace headrace {

// What all of a warehouse's indexes share.
struct Indexing {
  Engine* engine = nullptr;
  std::int64_t budget_bytes = 0;
  // Index every relation for every lookup, and wait for it. Only tests want that.
  bool eager = false;
  std::atomic<std::int64_t> used_bytes{0};
  std::mutex one_fill_at_a_time;
};

// Hands a rule just the rows that its keys name, where the engine would scan whole columns. It is a
// cache: filled in the background from the warehouse, for the keys that lookups turn out to use, and
// given up if it does not fit. The engine computes the hashes and still applies the real condition, so
// an index changes where rows come from and never what a comparison means.
class KeyIndex {
 public:
  KeyIndex(const Layout& layout, Indexing& indexing);
  ~KeyIndex();
  KeyIndex(const KeyIndex&) = delete;
  KeyIndex& operator=(const KeyIndex&) = delete;

  // At least the matching rows, or unset if a scan has to do. From any thread.
  [[nodiscard]] std::optional<plan::Plan> find(Session& session, const plan::Plan& probe,
                                               const plan::Keys& keys, std::int64_t rows);

  // Follows a committed update.
  void apply(Session& session, const plan::Plan& added, const plan::Plan& ended);

 private:
  using Adder = void (RowCache::*)(const Batch&);

  void want(const plan::Exprs& key, std::int64_t rows);
  void fill(const plan::Plan& rows, Adder adder, const std::stop_token& stop);
  [[nodiscard]] plan::Plan hashed(const plan::Plan& rows) const;
  // Returns false once the index has been given up.
  bool add(const Batch& batch, Adder adder);
  void account();

  const Layout* layout_;
  Indexing* indexing_;

  std::mutex mutex_;
  std::unique_ptr<RowCache> cache_;  // Null once given up.
  std::vector<plan::Exprs> keys_;    // The first `ready_` are complete; the rest are being filled.
  std::size_t ready_ = 0;
  std::int64_t accounted_bytes_ = 0;
  std::jthread filler_;
};

}  // namespace headrace
