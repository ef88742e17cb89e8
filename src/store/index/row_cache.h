#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "change/events.h"
#include "store/index/id_buckets.h"
#include "store/index/row_codec.h"
#include "store/index/row_pages.h"

namespace headrace {

// A relation's rows in memory, found by the hash of any of several keys. Until `end_fill`, rows may arrive
// twice, and after their removal.
class RowCache {
 public:
  RowCache() = default;
  RowCache(const RowCache&) = delete;
  RowCache& operator=(const RowCache&) = delete;

  void end_fill();
  // The rows that are there already need `add_to_last_key`.
  void add_key(std::size_t expected_rows);

  // The batch has the row's columns, then its id, then one hash per key.
  void add(const Batch& batch);
  // The batch has ids and hashes.
  void add_to_last_key(const Batch& batch);
  void remove(std::span<const std::int64_t> ids);

  // The rows with any of these hashes, and perhaps a few more. Unset if there are more than `most`.
  [[nodiscard]] std::optional<std::vector<Batch>> find(std::size_t key, std::vector<std::uint64_t> hashes,
                                                       std::size_t most);

  [[nodiscard]] std::size_t bytes() const;
  // The least that `rows` rows would take.
  [[nodiscard]] static std::size_t least_bytes(std::size_t rows, std::size_t columns, std::size_t keys);

 private:
  std::shared_ptr<arrow::Schema> schema_;
  RowPages rows_;
  std::vector<IdBuckets> keys_;
  std::optional<std::unordered_set<std::int64_t>> removed_while_filling_{std::in_place};
};

}  // namespace headrace
