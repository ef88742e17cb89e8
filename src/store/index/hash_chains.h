#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

namespace headrace {

using Slot = std::uint32_t;

// A multimap from hashes to slots in which each slot stands at most once. Removing a slot takes constant
// time however many share its hash.
class HashChains {
 public:
  static constexpr std::size_t kBytesPerSlot = 20;

  void reserve(std::size_t slots);
  [[nodiscard]] bool contains(Slot slot) const {
    return slot < links_.size() && links_[slot].previous != kAbsent;
  }
  // Requires: !contains(slot).
  void insert(Slot slot, std::uint64_t hash);
  void erase(Slot slot);

  // Calls `visit` with every slot of this hash, and perhaps a few of others.
  template <class Visit>
  void for_each(std::uint64_t hash, Visit visit) const {
    const std::uint32_t wanted = shorten(hash);
    for (Slot slot = heads_[bucket(wanted)]; slot != kNone; slot = links_[slot].next) {
      if (links_[slot].hash == wanted) visit(slot);
    }
  }

  [[nodiscard]] static std::uint32_t shorten(std::uint64_t hash) {
    constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    return static_cast<std::uint32_t>((hash * kGoldenRatio) >> 32U);
  }

 private:
  static constexpr Slot kNone = std::numeric_limits<Slot>::max();
  static constexpr Slot kAbsent = kNone - 1;

  struct Link {
    std::uint32_t hash = 0;
    Slot next = kNone;
    Slot previous = kAbsent;
  };

  [[nodiscard]] std::size_t bucket(std::uint32_t hash) const {
    return (std::uint64_t{hash} * heads_.size()) >> 32U;
  }
  void link(Slot slot);

  std::vector<Slot> heads_ = std::vector<Slot>(1, kNone);
  std::vector<Link> links_;
};

}  // namespace headrace
