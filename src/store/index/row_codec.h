#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "change/events.h"
#include "change/type.h"

namespace arrow {
class Schema;
}

// Rows as bytes, so that one row lies in one place and takes little room.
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
  [[nodiscard]] std::string_view pack(std::int64_t row);

 private:
  struct Reader;

  void put(std::size_t tag, std::string_view value);

  std::vector<Reader> readers_;
  std::string bytes_;
  std::size_t used_ = 0;
};

[[nodiscard]] Batch unpack_rows(const std::shared_ptr<arrow::Schema>& schema,
                                std::span<const char* const> rows);

}  // namespace headrace
