#pragma once

#include <cstdint>
#include <memory>

#include "cli/command.h"
#include "engine/answer.h"

namespace headrace::cli {

// Prints rows in one format as they come, in bounded memory.
class Writer : public AnswerSink {
 public:
  // Without this call, the last rows are not printed.
  virtual void finish() = 0;
};

// What CSV does with text that a spreadsheet would run as a formula.
enum class Formulas : std::uint8_t { kDefuse, kKeep };

// The writer expects its cells in `encoding_for(format)`.
[[nodiscard]] std::unique_ptr<Writer> make_writer(Format format, Output& output,
                                                  Formulas formulas = Formulas::kDefuse);

[[nodiscard]] inline CellEncoding encoding_for(Format format) {
  return format == Format::kJson ? CellEncoding::kJson : CellEncoding::kText;
}

}  // namespace headrace::cli
