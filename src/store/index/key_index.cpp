#include "store/index/key_index.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <functional>

#include "base/log.h"

namespace headrace {
namespace {

using plan::Plan;

constexpr std::int64_t kMostRows = 2'000'000'000;

plan::Expr hash_of(const plan::Exprs& values) { return plan::call("hash", {"UBIGINT"}, values); }

template <class T>
std::span<const T> first_column(const Batch& batch) {
  return {batch->column_data(0)->GetValues<T>(1), static_cast<std::size_t>(batch->num_rows())};
}

}  // namespace

KeyIndex::KeyIndex(const Layout& layout, Indexing& indexing) : layout_(&layout), indexing_(&indexing) {
  if (std::ranges::all_of(layout.record().columns, is_packable, &Column::type))
    cache_ = std::make_unique<RowCache>();
}

KeyIndex::~KeyIndex() {
  filler_ = {};
  indexing_->used_bytes -= accounted_bytes_;
}

std::optional<Plan> KeyIndex::find(Session& session, const Plan& probe, const plan::Keys& keys,
                                   std::int64_t rows) {
  const std::int64_t most = indexing_->eager ? kMostRows : rows / plan::kScannedPerFetched;
  if (keys.empty() || !plan::lookup_pays(rows, probe)) return std::nullopt;
  // Equal values hash alike only within one type.
  if (std::ranges::any_of(keys, [](const plan::Key& key) { return key.left.type() != key.right.type(); }))
    return std::nullopt;
  const plan::Exprs key = plan::left_values(keys);
  want(key, rows);
  std::unique_lock lock(mutex_);
  const auto place = static_cast<std::size_t>(std::ranges::find(keys_, key) - keys_.begin());
  if (!cache_ || place >= ready_) return std::nullopt;
  lock.unlock();

  plan::Exprs matchable;
  for (const plan::Key& each : keys) {
    if (!each.nulls_match) matchable.push_back(plan::has_value(each.right));
  }
  const plan::Expr hash = hash_of(plan::right_values(keys));
  std::vector<std::uint64_t> hashes;
  session.read(plan::project(plan::filter(probe, matchable), {{plan::field_like(hash), hash}}),
               [&](const Batch& batch) {
                 std::ranges::copy(first_column<std::uint64_t>(batch), std::back_inserter(hashes));
               });
  lock.lock();
  const auto batches =
      cache_ ? cache_->find(place, std::move(hashes), static_cast<std::size_t>(most)) : std::nullopt;
  lock.unlock();
  if (!batches) return std::nullopt;
  plan::Held found;
  session.add(found, *batches, layout_->row_fields());
  return found.plan;
}

void KeyIndex::want(const plan::Exprs& key, std::int64_t rows) {
  std::unique_lock lock(mutex_);
  if (!cache_ || ready_ < keys_.size() || std::ranges::contains(keys_, key)) return;
  const auto count = static_cast<std::size_t>(rows);
  const auto needed =
      static_cast<std::int64_t>(RowCache::least_bytes(count, layout_->fields().size(), keys_.size() + 1));
  if (rows > kMostRows || indexing_->used_bytes + needed - accounted_bytes_ > indexing_->budget_bytes) return;
  keys_.push_back(key);
  cache_->add_key(count);
  account();
  const bool first = keys_.size() == 1;
  const Plan all =
      first ? hashed(layout_->live())
            : plan::project(layout_->live(), {Layout::id(), {plan::field_like(hash_of(key)), hash_of(key)}});
  const Adder adder = first ? &RowCache::add : &RowCache::add_to_last_key;
  if (!indexing_->eager) {
    filler_ = std::jthread([this, all, adder](const std::stop_token& stop) { fill(all, adder, stop); });
    return;
  }
  lock.unlock();
  fill(all, adder, {});
}

void KeyIndex::fill(const Plan& rows, Adder adder, const std::stop_token& stop) {
  const std::scoped_lock turn(indexing_->one_fill_at_a_time);
  const Stopwatch watch;
  try {
    // Always read to the end: DuckDB 1.5.1 can fail fatally after a parallel read is left in the middle.
    bool wanted = !stop.stop_requested();
    indexing_->engine->connect()->read(wanted ? rows : nullptr, [&](const Batch& batch) {
      wanted = wanted && !stop.stop_requested() && add(batch, adder);
    });
    if (!wanted) throw Error({.what = "it is not wanted or does not fit"});
    log::debug("indexed {} in {:.2f} s", layout_->rows_table(), watch.elapsed().count());
    const std::scoped_lock lock(mutex_);
    if (cache_) cache_->end_fill();
    ready_ = keys_.size();
  } catch (const std::exception& error) {
    log::debug("no index on {}: {}", layout_->rows_table(), error.what());
    const std::scoped_lock lock(mutex_);
    cache_.reset();
    account();
  }
}

void KeyIndex::apply(Session& session, const Plan& added, const Plan& ended) {
  if (const std::scoped_lock lock(mutex_); !cache_ || keys_.empty()) return;
  session.read(ended, [&](const Batch& batch) {
    const std::scoped_lock lock(mutex_);
    if (cache_) cache_->remove(first_column<std::int64_t>(batch));
  });
  session.read(hashed(added), [&](const Batch& batch) { add(batch, &RowCache::add); });
}

Plan KeyIndex::hashed(const Plan& rows) const {
  plan::Assignments columns = plan::assign(layout_->row_fields(), layout_->row_fields());
  columns.emplace_back(plan::field_like(Layout::id()), Layout::id());
  for (const plan::Exprs& key : keys_) columns.emplace_back(plan::field_like(hash_of(key)), hash_of(key));
  return plan::project(rows, columns);
}

bool KeyIndex::add(const Batch& batch, Adder adder) {
  const std::scoped_lock lock(mutex_);
  if (cache_) std::invoke(adder, *cache_, batch);
  account();
  if (cache_ && indexing_->used_bytes > indexing_->budget_bytes) {
    log::info(
        "an index does not fit in memory, so some changes will take longer; raise `memory` under "
        "[warehouse]");
    cache_.reset();
    account();
  }
  return cache_ != nullptr;
}

void KeyIndex::account() {
  const auto bytes = static_cast<std::int64_t>(cache_ ? cache_->bytes() : 0);
  indexing_->used_bytes += bytes - std::exchange(accounted_bytes_, bytes);
}

}  // namespace headrace
