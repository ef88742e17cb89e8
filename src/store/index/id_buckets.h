#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "store/index/row_pages.h"

namespace headrace {

// From a key's hash to the ids of its rows. Removing a row costs nothing here, however many share its key:
// an id that `rows` no longer has is dropped when a lookup meets it, or when its bucket is full.
class IdBuckets {
 public:
  static constexpr std::size_t kBytesPerRow = 16;

  IdBuckets(const RowPages& rows, std::size_t expected_rows);

  void insert(std::uint64_t hash, std::int64_t id);
  // Appends the ids with this hash, and perhaps a few of others.
  void find(std::uint64_t hash, std::vector<std::int64_t>& ids);

  [[nodiscard]] std::size_t bytes() const;

 private:
  struct [[gnu::packed]] Entry {
    std::int64_t id;
    std::uint32_t hash;
  };
  using Bucket = std::vector<Entry>;

  void make_buckets(std::size_t rows);
  [[nodiscard]] Bucket& bucket_of(std::uint32_t hash);
  void put(Entry entry);

  const RowPages* rows_;
  std::vector<Bucket> buckets_;
  std::size_t capacity_ = 0;
};

}  // namespace headrace
