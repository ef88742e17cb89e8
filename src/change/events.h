#pragma once

#include <cstdint>
#include <memory>

#include "base/time.h"

namespace arrow {
class RecordBatch;
}

namespace headrace {

// Columns are taken by place, and their names mean nothing. A column may have any Arrow type that
// casts exactly to its declared Type; all batches of one table have the same schema.
using Batch = std::shared_ptr<arrow::RecordBatch>;

// A source hands a batch over at either of these.
inline constexpr std::size_t kRowsPerBatch = 122'880;  // One row group of the warehouse.
inline constexpr std::size_t kBytesPerBatch = std::size_t{16} << 20U;

// A batch of events has the table's columns, then these four:
//
//   sequence   int64        rises in log order, over all batches and truncations; above 0
//   time       int64        the source's clock at the commit
//   kind       int8         an EventKind
//   unchanged  list<int16>  the columns that the event leaves out because they keep the value of the
//                           row's previous version; NULL if there are none
//
// With a key, an insert or update is one kPut, and a delete is one kRemove that need only fill the key.
// A key change is a kRemove of the old key and, with the very next sequence, a kMove; both list the
// same unchanged columns.
//
// Without a key, a kRemove carries the whole row, an update is a kRemove and a kPut, and no column is
// ever unchanged.
enum class EventKind : std::int8_t { kRemove = 0, kPut = 1, kMove = 2 };
inline constexpr int kEventColumns = 4;

// Says that a table's events are not changes, but puts of its rows as they now are. The change is the
// difference from the staged rows within the scope.
struct Image {
  enum class Scope : std::uint8_t { kTable, kItsKeys, kBlocks };
  Micros time = 0;
  Scope scope = Scope::kTable;
  Batch blocks;  // Values of kBlockColumn.
};

struct Truncation {
  std::int64_t sequence = 0;
  Micros time = 0;
};

}  // namespace headrace
