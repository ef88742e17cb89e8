#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "capture/postgres/column_plan.h"

namespace arrow {
class Array;
class Field;
}  // namespace arrow

namespace headrace::postgres {

// A value that its column's staged type cannot hold. The problem's cause completes "the value ...".
class UnfitValue : public Error {
 public:
  explicit UnfitValue(std::string cause, bool fits_another_scale = false);

  [[nodiscard]] bool fits_another_scale() const { return fits_another_scale_; }

 private:
  bool fits_another_scale_;
};

// Turns one column's binary values, from COPY or from the log, into an Arrow array. After it has thrown,
// it is of no further use.
class Decoder {
 public:
  virtual ~Decoder() = default;

  [[nodiscard]] virtual std::shared_ptr<arrow::Field> field() const = 0;
  virtual void append(std::string_view bytes) = 0;
  virtual void append_null() = 0;
  // The values since the last call.
  [[nodiscard]] virtual std::shared_ptr<arrow::Array> finish() = 0;
};

// PostgreSQL's text for binary values of one type.
using Printer = std::function<std::vector<std::string>(Oid type, std::span<const std::string_view> values)>;
using Labels = std::set<std::string, std::less<>>;

// Adds the enum labels that it meets to `labels`, which must outlive it.
[[nodiscard]] std::unique_ptr<Decoder> make_decoder(const ColumnPlan& column, const Printer& printer,
                                                    Labels& labels);

}  // namespace headrace::postgres
