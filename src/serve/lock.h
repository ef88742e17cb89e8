#pragma once

#include <filesystem>
#include <optional>
#include <utility>

#include "serve/descriptor.h"

namespace headrace::serve {

// An exclusive lock on a file. The kernel lets go of it when the process ends, however it ends.
class Lock {
 public:
  // Nothing if another holds it.
  [[nodiscard]] static std::optional<Lock> try_take(const std::filesystem::path& file);
  // Looks without taking, so it never makes another's `try_take` fail.
  [[nodiscard]] static bool is_held(const std::filesystem::path& file);

 private:
  explicit Lock(Descriptor file) : file_(std::move(file)) {}

  Descriptor file_;
};

}  // namespace headrace::serve
