#include "store/index/id_buckets.h"

#include <algorithm>
#include <utility>

namespace headrace {
namespace {

// Few enough buckets that a fill finds their ends in the processor's cache.
constexpr std::size_t kRowsPerBucket = 64;
constexpr std::size_t kFirstCapacity = 80;
constexpr std::size_t kRehashAtGrowth = 4;

std::uint32_t shortened(std::uint64_t hash) {
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  return static_cast<std::uint32_t>((hash * kGoldenRatio) >> 32U);
}

}  // namespace

IdBuckets::IdBuckets(const RowPages& rows, std::size_t expected_rows) : rows_(&rows) {
  make_buckets(expected_rows);
}

void IdBuckets::make_buckets(std::size_t rows) {
  capacity_ = 0;
  for (Bucket& old : std::exchange(buckets_, std::vector<Bucket>((rows / kRowsPerBucket) + 1))) {
    for (const Entry entry : std::exchange(old, {})) put(entry);
  }
}

IdBuckets::Bucket& IdBuckets::bucket_of(std::uint32_t hash) {
  return buckets_[(std::uint64_t{hash} * buckets_.size()) >> 32U];
}

void IdBuckets::insert(std::uint64_t hash, std::int64_t id) {
  if (rows_->size() > buckets_.size() * kRowsPerBucket * kRehashAtGrowth) make_buckets(rows_->size());
  put({id, shortened(hash)});
}

void IdBuckets::put(Entry entry) {
  Bucket& bucket = bucket_of(entry.hash);
  if (bucket.size() == bucket.capacity()) {
    std::erase_if(bucket, [&](Entry each) { return !rows_->contains(each.id); });
    // Room for a quarter more pays for the next sweep.
    if (bucket.size() + (bucket.size() / 4) >= bucket.capacity()) {
      capacity_ -= bucket.capacity();
      bucket.reserve(std::max(kFirstCapacity, bucket.size() + (bucket.size() / 2)));
      capacity_ += bucket.capacity();
    }
  }
  bucket.push_back(entry);
}

void IdBuckets::find(std::uint64_t hash, std::vector<std::int64_t>& ids) {
  const std::uint32_t wanted = shortened(hash);
  std::erase_if(bucket_of(wanted), [&](Entry entry) {
    const std::int64_t id = entry.id;
    if (entry.hash != wanted) return false;
    if (!rows_->contains(id)) return true;
    ids.push_back(id);
    return false;
  });
}

std::size_t IdBuckets::bytes() const {
  return (capacity_ * sizeof(Entry)) + (buckets_.size() * sizeof(Bucket));
}

}  // namespace headrace
