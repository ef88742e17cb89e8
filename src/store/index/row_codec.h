#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "change/events.h"
#include "change/type.h"

namespace arrow {
class Schema;
}

// Rows as bytes, so that one row is one allocation and one cache miss.
namespace headrace {

// Whether values of the type come back exactly after a trip through Arrow and these functions.
[[nodiscard]] bool is_packable(const Type& type);

// Packs rows of a batch.
class RowPacker {
 public:
  // Takes the batch's first `columns` columns.
  RowPacker(const Batch& batch, int columns);
  ~RowPacker();
  RowPacker(const RowPacker&) = delete;
  RowPacker& operator=(const RowPacker&) = delete;

  // Valid until the next call.
  [[nodiscard]] const std::string& pack(std::int64_t row);

  struct Reader;

 private:
  std::vector<Reader> readers_;
  std::string bytes_;
};

[[nodiscard]] Batch unpack_rows(const std::shared_ptr<arrow::Schema>& schema,
                                std::span<const char* const> rows);

}  // namespace headrace
