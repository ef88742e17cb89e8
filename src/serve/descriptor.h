#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace headrace::serve {

// Owns a file descriptor; a negative one is none.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

// Throws, with errno as the cause.
[[noreturn]] inline void fail_with_errno(std::string_view what, std::string_view object = {}) {
  const std::string cause = std::generic_category().message(errno);
  throw Error({.what = std::string(what).append(object), .cause = cause});
}

}  // namespace headrace::serve
