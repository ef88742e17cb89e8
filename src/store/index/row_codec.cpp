#include "store/index/row_codec.h"

#include <arrow/array/data.h>
#include <arrow/buffer_builder.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <array>

#include "change/arrow.h"
#include "store/index/varint.h"

// A value is its length plus one, or 0 for NULL, and then that many bytes or, for a list, values. A value of
// fixed width leaves out its trailing zero bytes, which are most of a small number.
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
    const std::size_t tag = take_varint(bytes);
    require(valid_.Append(tag != 0));
    const auto length = static_cast<Length>(tag == 0 ? 0 : tag - 1);
    if (width_ >= 0) {
      require(values_.Advance(width_));
      std::copy_n(bytes, length, values_.mutable_data() + values_.length() - width_);
      bytes += length;
      return;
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

  void put(std::int64_t row, RowPacker& to) const {
    if (!data->IsValid(row)) {
      to.put(0, {});
    } else if (width >= 0) {
      std::string_view value(data->GetValues<char>(1, (data->offset + row) * width),
                             static_cast<std::size_t>(width));
      while (value.ends_with('\0')) value.remove_suffix(1);
      to.put(value.size() + 1, value);
    } else {
      const Length start = data->GetValues<Length>(1)[row];
      const Length end = data->GetValues<Length>(1)[row + 1];
      const auto length = static_cast<std::size_t>(end - start);
      to.put(length + 1,
             elements || length == 0 ? "" : std::string_view(data->GetValues<char>(2, start), length));
      for (Length element = start; elements && element < end; ++element) elements->put(element, to);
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

std::string_view RowPacker::pack(std::int64_t row) {
  used_ = 0;
  for (const Reader& reader : readers_) reader.put(row, *this);
  return {bytes_.data(), used_};
}

void RowPacker::put(std::size_t tag, std::string_view value) {
  const std::size_t most = used_ + kMostVarintBytes + value.size();
  if (most > bytes_.size()) bytes_.resize(2 * most);
  char* end = &bytes_[used_];
  put_varint(end, tag);
  used_ = static_cast<std::size_t>(std::ranges::copy(value, end).out - bytes_.data());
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
