#pragma once

#include <cstdint>
#include <exception>
#include <string>

namespace headrace {

enum class Retry : std::uint8_t {
  kAfterFix,  // Someone has to change something first.
  kLater,     // May pass by itself: a lost connection, a file that another process holds.
};

// What went wrong, in words for a user. Holds no secrets.
struct Problem {
  std::string what;   // "cannot follow shop.orders"
  std::string cause;  // "it has no primary key"
  std::string fix;    // Something to paste or do; may be empty.
  std::string place;  // "headrace.toml:12"; may be empty.
  Retry retry = Retry::kAfterFix;

  // "PLACE: WHAT: CAUSE", then the fix on a line of its own.
  [[nodiscard]] std::string text() const;

  bool operator==(const Problem&) const = default;
};

// The one way to report a failure. Anything else that is thrown is a bug.
class Error : public std::exception {
 public:
  explicit Error(Problem problem);

  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] const char* what() const noexcept override { return text_.c_str(); }

 private:
  Problem problem_;
  std::string text_;
};

}  // namespace headrace
