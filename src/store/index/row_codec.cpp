#include "store/index/row_codec.h"

#include <arrow/array/data.h>
#include <arrow/buffer_builder.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "change/arrow.h"

// A value is a byte that says whether it is NULL, and then, unless it is: its fixed bytes; or a length
// and that many bytes; or, for a list, a length and that many values.
namespace headrace {
namespace {

using Length = std::int32_t;

int width_of(const arrow::DataType& type) {
  return type.id() == arrow::Type::EXTENSION
             ? width_of(*dynamic_cast<const arrow::ExtensionType&>(type).storage_type())
             : type.byte_width();
}

class Writer {
 public:
  explicit Writer(std::shared_ptr<arrow::DataType> type) : type_(std::move(type)), width_(width_of(*type_)) {
    if (type_->id() == arrow::Type::LIST) elements_ = std::make_unique<Writer>(type_->field(0)->type());
    if (width_ < 0) require(offsets_.Append(0));
  }

  void take(const char*& bytes) {
    const bool present = *bytes++ != 0;
    require(valid_.Append(present));
    if (width_ >= 0) {
      require(present ? values_.Append(bytes, width_) : values_.Advance(width_));
      if (present) bytes += width_;
      return;
    }
    Length length = 0;
    if (present) {
      std::memcpy(&length, bytes, sizeof length);
      bytes += sizeof length;
    }
    require(offsets_.Append(end_ += length));
    if (elements_) {
      for (Length i = 0; i < length; ++i) elements_->take(bytes);
    } else {
      require(values_.Append(bytes, length));
      bytes += length;
    }
  }

  std::shared_ptr<arrow::ArrayData> finish() {
    const std::int64_t length = valid_.length();
    arrow::BufferVector buffers{require(valid_.Finish())};
    if (width_ < 0) buffers.push_back(require(offsets_.Finish()));
    if (elements_) return arrow::ArrayData::Make(type_, length, std::move(buffers), {elements_->finish()});
    buffers.push_back(require(values_.Finish()));
    return arrow::ArrayData::Make(type_, length, std::move(buffers));
  }

 private:
  std::shared_ptr<arrow::DataType> type_;
  int width_;  // Negative if it varies.
  arrow::TypedBufferBuilder<bool> valid_;
  arrow::TypedBufferBuilder<Length> offsets_;
  arrow::BufferBuilder values_;
  Length end_ = 0;
  std::unique_ptr<Writer> elements_;
};

}  // namespace

struct RowPacker::Reader {
  explicit Reader(const arrow::ArrayData& column) : data(&column), width(width_of(*column.type)) {
    if (column.type->id() == arrow::Type::LIST) elements = std::make_unique<Reader>(*column.child_data[0]);
  }

  void put(std::int64_t row, std::string& bytes) const {
    const bool present = data->IsValid(row);
    bytes.push_back(static_cast<char>(present));
    if (!present) return;
    if (width >= 0) {
      bytes.append(data->GetValues<char>(1, (data->offset + row) * width), static_cast<std::size_t>(width));
      return;
    }
    const Length start = data->GetValues<Length>(1)[row];
    const Length length = data->GetValues<Length>(1)[row + 1] - start;
    bytes.append(std::bit_cast<std::array<char, sizeof length>>(length).data(), sizeof length);
    if (elements) {
      for (Length i = 0; i < length; ++i) elements->put(start + i, bytes);
    } else if (length > 0) {
      bytes.append(data->GetValues<char>(2, start), static_cast<std::size_t>(length));
    }
  }

  const arrow::ArrayData* data;
  int width;
  std::unique_ptr<Reader> elements;
};

bool is_packable(const Type& type) {
  // DuckDB garbles the types that Arrow has only as extensions, such as BOOLEAN, when they are in a list.
  if (type.is_list()) {
    const Type element = type.element();
    return element == Type::text() || element.is_float() || element.is_decimal() ||
           (element.is_integer() && !element.name.ends_with("HUGEINT"));
  }
  // Not INTERVAL: Arrow counts its time in nanoseconds, which overflow.
  constexpr std::array<std::string_view, 10> kOthers{"BOOLEAN",
                                                     "VARCHAR",
                                                     "JSON",
                                                     "BLOB",
                                                     "UUID",
                                                     "DATE",
                                                     "TIME",
                                                     "TIMESTAMP",
                                                     "TIMESTAMP WITH TIME ZONE",
                                                     "TIME WITH TIME ZONE"};
  return type.is_integer() || type.is_decimal() || type.is_float() ||
         std::ranges::contains(kOthers, type.name);
}

RowPacker::RowPacker(const Batch& batch, int columns) {
  for (int i = 0; i < columns; ++i) readers_.emplace_back(*batch->column_data(i));
}

RowPacker::~RowPacker() = default;

const std::string& RowPacker::pack(std::int64_t row) {
  bytes_.clear();
  for (const Reader& reader : readers_) reader.put(row, bytes_);
  return bytes_;
}

Batch unpack_rows(const std::shared_ptr<arrow::Schema>& schema, std::span<const char* const> rows) {
  std::vector<Writer> writers;
  for (const auto& field : schema->fields()) writers.emplace_back(field->type());
  for (const char* bytes : rows) {
    for (Writer& writer : writers) writer.take(bytes);
  }
  arrow::ArrayDataVector columns;
  for (Writer& writer : writers) columns.push_back(writer.finish());
  return arrow::RecordBatch::Make(schema, std::ssize(rows), std::move(columns));
}

}  // namespace headrace
