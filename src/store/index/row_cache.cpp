#include "store/index/row_cache.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <cstring>

namespace headrace {
namespace {

constexpr std::size_t kAllocationOverhead = 16;
// Arrow's offsets have 32 bits.
constexpr std::size_t kBatchBytes = std::size_t{16} << 20U;

}  // namespace

void RowCache::begin_fill(std::size_t keys, std::size_t expected_rows) {
  const std::size_t room = expected_rows + (expected_rows / 4);
  by_key_.resize(keys);
  rows_.reserve(room);
  by_id_.reserve(room);
  for (HashChains& chains : by_key_) chains.reserve(room);
  removed_while_filling_.emplace();
}

void RowCache::end_fill() { removed_while_filling_.reset(); }

void RowCache::add(const Batch& batch) {
  const int columns = batch->num_columns() - static_cast<int>(by_key_.size()) - 1;
  if (!schema_) {
    const arrow::FieldVector& fields = batch->schema()->fields();
    schema_ = arrow::schema({fields.begin(), fields.begin() + columns});
  }
  const auto* ids = batch->column_data(columns)->GetValues<std::int64_t>(1);
  RowPacker packer(batch, columns);
  std::vector<std::pair<std::int64_t, Slot>> placed;
  for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
    if (removed_while_filling_ && removed_while_filling_->contains(ids[row])) continue;
    const std::optional<Slot> known = slot_of(ids[row]);
    placed.emplace_back(row, known ? *known : store(ids[row], packer.pack(row)));
  }
  // Key by key, so that the processor can overlap the cache misses.
  for (std::size_t key = 0; key < by_key_.size(); ++key) {
    const auto* hashes = batch->column_data(columns + 1 + static_cast<int>(key))->GetValues<std::uint64_t>(1);
    for (const auto& [row, slot] : placed) {
      if (!by_key_[key].contains(slot)) by_key_[key].insert(slot, hashes[row]);
    }
  }
}

void RowCache::remove(std::span<const std::int64_t> ids) {
  for (const std::int64_t id : ids) {
    if (removed_while_filling_) removed_while_filling_->insert(id);
    const std::optional<Slot> slot = slot_of(id);
    if (!slot) continue;
    by_id_.erase(*slot);
    for (HashChains& chains : by_key_) chains.erase(*slot);
    row_bytes_ -= rows_[*slot].size + kAllocationOverhead;
    rows_[*slot] = {};
    free_.push_back(*slot);
  }
}

std::optional<std::vector<Batch>> RowCache::find(std::size_t key, std::vector<std::uint64_t> hashes,
                                                 std::size_t most) const {
  // Two hashes that the chains cannot tell apart would bring their rows twice.
  std::ranges::sort(hashes, {}, HashChains::shorten);
  hashes.erase(std::ranges::unique(hashes, {}, HashChains::shorten).begin(), hashes.end());
  std::vector<Slot> slots;
  for (const std::uint64_t hash : hashes) {
    by_key_[key].for_each(hash, [&](Slot slot) { slots.push_back(slot); });
    if (slots.size() > most) return std::nullopt;
  }
  std::vector<Batch> batches;
  std::vector<const char*> rows;
  std::size_t bytes = 0;
  for (const Slot& slot : slots) {
    rows.push_back(rows_[slot].bytes.get());
    __builtin_prefetch(rows.back());
    bytes += rows_[slot].size;
    if (bytes < kBatchBytes && &slot != &slots.back()) continue;
    batches.push_back(unpack_rows(schema_, rows));
    rows.clear();
    bytes = 0;
  }
  return batches;
}

std::size_t RowCache::bytes() const {
  return row_bytes_ + (rows_.capacity() * (sizeof(Row) + ((by_key_.size() + 1) * HashChains::kBytesPerSlot)));
}

std::size_t RowCache::least_bytes(std::size_t rows, std::size_t columns, std::size_t keys) {
  return rows *
         (sizeof(Row) + kAllocationOverhead + (4 * columns) + ((keys + 1) * HashChains::kBytesPerSlot));
}

std::optional<Slot> RowCache::slot_of(std::int64_t id) const {
  std::optional<Slot> found;
  by_id_.for_each(static_cast<std::uint64_t>(id), [&](Slot slot) {
    if (rows_[slot].id == id) found = slot;
  });
  return found;
}

Slot RowCache::store(std::int64_t id, const std::string& bytes) {
  if (free_.empty()) {
    free_.push_back(static_cast<Slot>(rows_.size()));
    rows_.emplace_back();
  }
  const Slot slot = free_.back();
  free_.pop_back();
  // NOLINTNEXTLINE(*-avoid-c-arrays)
  rows_[slot] = {id, std::make_unique_for_overwrite<char[]>(bytes.size()),
                 static_cast<std::uint32_t>(bytes.size())};
  std::ranges::copy(bytes, rows_[slot].bytes.get());
  row_bytes_ += bytes.size() + kAllocationOverhead;
  by_id_.insert(slot, static_cast<std::uint64_t>(id));
  return slot;
}

}  // namespace headrace
