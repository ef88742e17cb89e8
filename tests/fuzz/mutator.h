#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::fuzz {

// Makes inputs by damaging earlier ones. The same seeds and calls give the same inputs.
class Mutator {
 public:
  Mutator(std::vector<std::string> seeds, std::uint64_t random_seed);

  [[nodiscard]] std::string next();
  // Builds later inputs on this one too, so that damage can pile up behind a decoder's first checks.
  void keep(std::string input);

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  const std::string& earlier_input();
  std::string_view part_of(std::string_view bytes);
  std::string edge_number();
  void edit(std::string& bytes);

  std::vector<std::string> seeds_;
  std::vector<std::string> kept_;
  std::mt19937_64 random_;
};

}  // namespace headrace::fuzz
