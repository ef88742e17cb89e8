#include "store/index/row_cache.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>

namespace headrace {
namespace {

// Arrow's offsets have 32 bits.
constexpr std::size_t kBatchBytes = std::size_t{16} << 20U;

template <class T>
const T* values_of(const Batch& batch, int column) {
  return batch->column_data(column)->GetValues<T>(1);
}

template <class T>
void sort_distinct(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
}

}  // namespace

void RowCache::end_fill() { removed_while_filling_.reset(); }

void RowCache::add_key(std::size_t expected_rows) { keys_.emplace_back(rows_, expected_rows); }

void RowCache::add(const Batch& batch) {
  const int columns = batch->num_columns() - static_cast<int>(keys_.size()) - 1;
  if (!schema_) {
    const arrow::FieldVector& fields = batch->schema()->fields();
    schema_ = arrow::schema({fields.begin(), fields.begin() + columns});
  }
  const auto* ids = values_of<std::int64_t>(batch, columns);
  RowPacker packer(batch, columns);
  std::vector<std::int64_t> fresh;
  for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
    if (removed_while_filling_ && removed_while_filling_->contains(ids[row])) continue;
    if (rows_.insert(ids[row], packer.pack(row))) fresh.push_back(row);
  }
  // Key by key, so that the processor can overlap the cache misses.
  int column = columns;
  for (IdBuckets& key : keys_) {
    const auto* hashes = values_of<std::uint64_t>(batch, ++column);
    for (const std::int64_t row : fresh) key.insert(hashes[row], ids[row]);
  }
}

void RowCache::add_to_last_key(const Batch& batch) {
  const auto* ids = values_of<std::int64_t>(batch, 0);
  const auto* hashes = values_of<std::uint64_t>(batch, 1);
  for (std::int64_t row = 0; row < batch->num_rows(); ++row) keys_.back().insert(hashes[row], ids[row]);
}

void RowCache::remove(std::span<const std::int64_t> ids) {
  for (const std::int64_t id : ids) {
    if (removed_while_filling_) removed_while_filling_->insert(id);
    rows_.erase(id);
  }
}

std::optional<std::vector<Batch>> RowCache::find(std::size_t key, std::vector<std::uint64_t> hashes,
                                                 std::size_t most) {
  sort_distinct(hashes);
  std::vector<std::int64_t> ids;
  for (const std::uint64_t hash : hashes) {
    keys_[key].find(hash, ids);
    if (ids.size() > most) return std::nullopt;
  }
  // An id comes twice if it arrived twice, or for two hashes that the buckets cannot tell apart.
  sort_distinct(ids);

  std::vector<Batch> batches;
  std::vector<const char*> rows;
  std::size_t bytes = 0;
  for (const std::int64_t id : ids) {
    const std::string_view row = rows_.at(id);
    rows.push_back(std::to_address(row.begin()));
    bytes += row.size();
    if (bytes < kBatchBytes && id != ids.back()) continue;
    batches.push_back(unpack_rows(schema_, rows));
    rows.clear();
    bytes = 0;
  }
  return batches;
}

std::size_t RowCache::bytes() const {
  std::size_t bytes = rows_.bytes();
  for (const IdBuckets& key : keys_) bytes += key.bytes();
  return bytes;
}

std::size_t RowCache::least_bytes(std::size_t rows, std::size_t columns, std::size_t keys) {
  return rows * ((3 * columns) + (keys * IdBuckets::kBytesPerRow));
}

}  // namespace headrace
