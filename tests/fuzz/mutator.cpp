#include "mutator.h"

#include <utility>

namespace headrace::fuzz {
namespace {

constexpr std::size_t kMostKept = 1000;
constexpr std::size_t kMostBytes = 4096;

}  // namespace

Mutator::Mutator(std::vector<std::string> seeds, std::uint64_t random_seed)
    : seeds_(std::move(seeds)), random_(random_seed) {}

std::string Mutator::next() {
  std::string bytes = earlier_input();
  for (std::size_t edits = 1 + below(1 + below(4)); edits > 0; --edits) edit(bytes);
  return bytes.substr(0, kMostBytes);
}

void Mutator::keep(std::string input) {
  if (kept_.size() < kMostKept) {
    kept_.push_back(std::move(input));
  } else {
    kept_[below(kMostKept)] = std::move(input);
  }
}

const std::string& Mutator::earlier_input() {
  const auto& inputs = kept_.empty() || below(2) == 0 ? seeds_ : kept_;
  return inputs[below(inputs.size())];
}

std::string_view Mutator::part_of(std::string_view bytes) {
  bytes.remove_prefix(below(bytes.size() + 1));
  return bytes.substr(0, 1 + below(std::size_t{1} << below(8)));
}

// A big-endian integer next to zero, or to the least or greatest of its width.
std::string Mutator::edge_number() {
  const std::size_t bits = std::size_t{8} << below(4);
  std::uint64_t value = below(2) << (bits - 1);
  value += below(5) - 2;
  std::string bytes;
  for (std::size_t left = bits; left > 0; left -= 8) bytes.push_back(static_cast<char>(value >> (left - 8)));
  return bytes;
}

void Mutator::edit(std::string& bytes) {
  const std::size_t at = below(bytes.size() + 1);
  const auto overwrite = [&](std::string_view with) { bytes.replace(at, with.size(), with); };
  switch (below(10)) {
    case 0: bytes.resize(at); break;
    case 1: bytes.erase(at, 1 + below(8)); break;
    case 2: bytes.insert(at, 1, static_cast<char>(below(256))); break;
    case 3: bytes.insert(at, part_of(earlier_input())); break;
    case 4: overwrite(part_of(earlier_input())); break;
    case 5: overwrite(std::string(1, static_cast<char>(below(256)))); break;
    case 6: overwrite(std::string(1, static_cast<char>(bytes[at] ^ (1 << below(8))))); break;
    case 7: {
      const std::string repeated = bytes.substr(at, 1 + below(4));
      for (std::size_t times = std::size_t{1} << below(9); times > 0; --times) bytes.insert(at, repeated);
      break;
    }
    default: overwrite(edge_number());
  }
}

}  // namespace headrace::fuzz
