#pragma once

#include <exception>
#include <string_view>

#include "base/error.h"
#include "serve/control.h"

namespace headrace::cli {

// Whoever read our stdout has had enough, as `head` does.
class OutputClosed : public std::exception {};

// This process's stdout and stderr.
class Console final : public serve::Output {
 public:
  void result(std::string_view text) override;
  void message(std::string_view text) override;
};

void show_error(serve::Output& output, const Problem& problem);
void show_warning(serve::Output& output, const Problem& problem);

}  // namespace headrace::cli
