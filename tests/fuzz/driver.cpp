// Runs a target without libFuzzer, which works only on code that Clang has compiled.
#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <format>
#include <fstream>
#include <iostream>
#include <iterator>
#include <span>
#include <utility>

#include "base/error.h"
#include "mutator.h"
#include "serve/descriptor.h"
#include "target.h"

namespace headrace::fuzz {
namespace {

constexpr unsigned kSecondsPerInput = 60;

bool is_taken(std::string_view input) {
  // With no spare byte behind it, the sanitizer sees any read past the end.
  const std::vector<char> exact(input.begin(), input.end());
  alarm(kSecondsPerInput);
  try {
    decode({exact.data(), exact.size()});
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Each input is saved before it is tried, so it is there however the program ends.
void fuzz(const std::string& file, std::size_t runs, std::uint64_t seed) {
  const serve::Descriptor saved(open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  const auto save_and_try = [&](std::string_view input) {
    check(pwrite(saved.get(), input.data(), input.size(), 0) == std::ssize(input));
    check(ftruncate(saved.get(), std::ssize(input)) == 0);
    return is_taken(input);
  };
  std::cerr << std::format("Seed {}. An input that fails is left in {}\n", seed, file);
  for (const std::string& input : seeds()) check(save_and_try(input));

  Mutator mutator(seeds(), seed);
  std::size_t taken = 0;
  for (std::size_t run = 0; run < runs; ++run) {
    std::string input = mutator.next();
    if (!save_and_try(input)) continue;
    ++taken;
    mutator.keep(std::move(input));
  }
  unlink(file.c_str());
  std::cerr << std::format("Took {} inputs and refused {}\n", taken, runs - taken);
}

int run(std::span<char* const> words) {
  (void)std::signal(SIGALRM, [](int) { std::abort(); });
  std::size_t runs = 0;
  std::uint64_t seed = 1;
  if (words.size() >= 2 && absl::SimpleAtoi(words[1], &runs) &&
      (words.size() == 2 || absl::SimpleAtoi(words[2], &seed))) {
    fuzz(std::format("{}.input", words[0]), runs, seed);
    return 0;
  }
  if (std::ifstream file(words.size() == 2 ? words[1] : "", std::ios::binary); file) {
    std::cerr << (is_taken(std::string(std::istreambuf_iterator<char>(file), {})) ? "taken\n" : "refused\n");
    return 0;
  }
  std::cerr << std::format("Usage: {} RUNS [SEED] | FILE\n", words[0]);
  return 2;
}

}  // namespace
}  // namespace headrace::fuzz

int main(int count, char** words) { return headrace::fuzz::run({words, static_cast<std::size_t>(count)}); }
