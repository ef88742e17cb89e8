#include "store/index/hash_chains.h"

namespace headrace {

void HashChains::reserve(std::size_t slots) {
  if (slots <= links_.size()) return;
  links_.reserve(slots);
  links_.resize(slots);
  heads_.assign(slots, kNone);
  for (Slot slot = 0; slot < slots; ++slot) {
    if (contains(slot)) link(slot);
  }
}

void HashChains::insert(Slot slot, std::uint64_t hash) {
  if (slot >= links_.size()) reserve(std::size_t{slot} + (slot / 2) + 1);
  links_[slot].hash = shorten(hash);
  link(slot);
}

void HashChains::link(Slot slot) {
  Slot& head = heads_[bucket(links_[slot].hash)];
  links_[slot].next = head;
  links_[slot].previous = kNone;
  if (head != kNone) links_[head].previous = slot;
  head = slot;
}

void HashChains::erase(Slot slot) {
  if (!contains(slot)) return;
  const Link gone = links_[slot];
  (gone.previous == kNone ? heads_[bucket(gone.hash)] : links_[gone.previous].next) = gone.next;
  if (gone.next != kNone) links_[gone.next].previous = gone.previous;
  links_[slot] = {};
}

}  // namespace headrace
