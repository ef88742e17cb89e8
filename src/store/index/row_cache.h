#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "store/index/hash_chains.h"
#include "store/index/row_codec.h"

namespace headrace {

// A relation's rows in memory, found by id or by the hash of any of several keys.
class RowCache {
 public:
  // From now until `end_fill`, rows may arrive twice, and after their removal.
  void begin_fill(std::size_t keys, std::size_t expected_rows);
  void end_fill();

  // The batch has the row's columns, then its id, then one hash per key.
  void add(const Batch& batch);
  void remove(std::span<const std::int64_t> ids);

  // The rows with any of these hashes, and perhaps a few more. Unset if there are more than `most`.
  [[nodiscard]] std::optional<std::vector<Batch>> find(std::size_t key, std::vector<std::uint64_t> hashes,
                                                       std::size_t most) const;

  [[nodiscard]] std::size_t bytes() const;
  // The least that `rows` rows would take.
  [[nodiscard]] static std::size_t least_bytes(std::size_t rows, std::size_t columns, std::size_t keys);

 private:
  struct Row {
    std::int64_t id = 0;
    std::unique_ptr<char[]> bytes;  // NOLINT(*-avoid-c-arrays): a string would be three times the size.
    std::uint32_t size = 0;
  };

  [[nodiscard]] std::optional<Slot> slot_of(std::int64_t id) const;
  Slot store(std::int64_t id, const std::string& bytes);

  std::shared_ptr<arrow::Schema> schema_;
  std::vector<Row> rows_;
  std::vector<Slot> free_;
  HashChains by_id_;
  std::vector<HashChains> by_key_;
  std::optional<std::unordered_set<std::int64_t>> removed_while_filling_;
  std::size_t row_bytes_ = 0;
};

}  // namespace headrace
