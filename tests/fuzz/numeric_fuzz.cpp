// A binary numeric: its exact and its rounded reading must agree, at every scale that holds it.
#include <cmath>

#include "capture/postgres/decoder.h"
#include "capture/postgres/numeric.h"
#include "sample_values.h"
#include "target.h"

namespace headrace::fuzz {

using namespace postgres;  // NOLINT(google-build-using-namespace)

std::vector<std::string> seeds() {
  const std::string nines(kDecimalDigits, '9');
  return {numeric("0"),
          numeric("-0.05"),
          numeric("100000000"),
          numeric("12345.678"),
          numeric(nines),
          numeric("0." + nines),
          int32(0) + int16(0xC000) + int16(0)};
}

void decode(std::string_view input) {
  const double rounded = numeric_as_double(input);
  for (const int scale : {0, 3, 18, kDecimalDigits}) {
    try {
      const auto exact = static_cast<double>(numeric_as_decimal(input, kDecimalDigits, scale));
      check(std::abs((exact / std::pow(10.0, scale)) - rounded) <= std::abs(rounded) * 1e-14);
    } catch (const UnfitValue& unfit) {
      check(std::isinf(rounded) == (unfit.problem().cause == "is infinite"));
    }
  }
}

}  // namespace headrace::fuzz
