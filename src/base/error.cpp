#include "base/error.h"

#include <utility>

namespace headrace {

std::string Problem::text() const {
  std::string text = place.empty() ? what : place + ": " + what;
  if (!cause.empty()) text += ": " + cause;
  if (!fix.empty()) text += "\n  fix: " + fix;
  return text;
}

Error::Error(Problem problem) : problem_(std::move(problem)), text_(problem_.text()) {}

}  // namespace headrace
