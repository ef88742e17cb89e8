#include "engine/duckdb/scratch.h"

#include <format>

namespace headrace::duckdb {

std::shared_ptr<ScratchNames::Lease> ScratchNames::lease() {
  const std::scoped_lock lock(mutex_);
  if (free_.empty()) return lease({.name = {catalog_, std::format("_headrace_scratch_{}", ++made_)}});
  Lease last = std::move(free_.back());
  free_.pop_back();
  return lease(std::move(last));
}

std::vector<std::shared_ptr<ScratchNames::Lease>> ScratchNames::lease_garbage() {
  std::vector<std::shared_ptr<Lease>> garbage;
  const std::scoped_lock lock(mutex_);
  for (const Lease& each : free_) {
    if (each.large) garbage.push_back(lease(each));
  }
  std::erase_if(free_, [](const Lease& each) { return each.large; });
  return garbage;
}

std::shared_ptr<ScratchNames::Lease> ScratchNames::lease(Lease free) {
  return {new Lease(std::move(free)), [this](Lease* ended) {
            const std::unique_ptr<Lease> owned(ended);
            const std::scoped_lock lock(mutex_);
            free_.push_back(std::move(*owned));
          }};
}

}  // namespace headrace::duckdb
