#include "store/index/row_pages.h"

#include <algorithm>
#include <array>
#include <bit>

#include "store/index/varint.h"

namespace headrace {
namespace {

constexpr std::int64_t kIdsPerPage = 64;
// Its node and bucket in the map, and what the allocator rounds up by.
constexpr std::size_t kPageOverhead = 80;
constexpr std::size_t kRoundingShare = 12;

std::uint64_t bit_of(std::int64_t id) { return std::uint64_t{1} << static_cast<unsigned>(id % kIdsPerPage); }

std::string_view row_at(const char* start) {
  const std::size_t length = take_varint(start);
  return {start, length};
}

const char* end_of_row(const char* start) { return std::to_address(row_at(start).end()); }

}  // namespace

const char* RowPages::Page::start_of(std::uint64_t bit) const {
  if (bit > present) return std::to_address(rows.end());
  const char* start = rows.data();
  for (int before = std::popcount(present & (bit - 1)); before > 0; --before) start = end_of_row(start);
  return start;
}

bool RowPages::contains(std::int64_t id) const {
  const auto page = pages_.find(id / kIdsPerPage);
  return page != pages_.end() && (page->second.present & bit_of(id)) != 0;
}

std::string_view RowPages::at(std::int64_t id) const {
  return row_at(pages_.at(id / kIdsPerPage).start_of(bit_of(id)));
}

bool RowPages::insert(std::int64_t id, std::string_view row) {
  if (growing_ == nullptr || growing_number_ != id / kIdsPerPage) {
    if (growing_ != nullptr) trim(*growing_);
    growing_number_ = id / kIdsPerPage;
    growing_ = &pages_[growing_number_];
  }
  Page& page = *growing_;
  if ((page.present & bit_of(id)) != 0) return false;

  std::array<char, kMostVarintBytes> length{};
  char* length_end = length.data();
  put_varint(length_end, row.size());
  capacity_ -= page.rows.capacity();
  const auto start = page.rows.begin() + (page.start_of(bit_of(id)) - page.rows.data());
  const auto prefix = page.rows.insert(start, length.data(), length_end);
  page.rows.insert(prefix + (length_end - length.data()), row.begin(), row.end());
  capacity_ += page.rows.capacity();
  page.present |= bit_of(id);
  ++size_;
  return true;
}

void RowPages::erase(std::int64_t id) {
  const auto found = pages_.find(id / kIdsPerPage);
  if (found == pages_.end() || (found->second.present & bit_of(id)) == 0) return;
  Page& page = found->second;
  const char* start = page.start_of(bit_of(id));
  const auto first = page.rows.begin() + (start - page.rows.data());
  page.rows.erase(first, first + (end_of_row(start) - start));
  page.present &= ~bit_of(id);
  --size_;
  if (page.rows.size() <= page.rows.capacity() * 3 / 4) trim(page);
  if (page.present != 0) return;
  if (growing_ == &page) growing_ = nullptr;
  pages_.erase(found);
}

void RowPages::trim(Page& page) {
  capacity_ -= page.rows.capacity();
  page.rows.shrink_to_fit();
  capacity_ += page.rows.capacity();
}

std::size_t RowPages::bytes() const {
  return capacity_ + (capacity_ / kRoundingShare) + (pages_.size() * kPageOverhead);
}

}  // namespace headrace
