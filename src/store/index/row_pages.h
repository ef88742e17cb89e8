#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace headrace {

// Packed rows by id. Neighbouring ids share a page, so filling it from a scan touches memory in order, and
// a row costs little more than its bytes.
class RowPages {
 public:
  [[nodiscard]] bool contains(std::int64_t id) const;
  // Valid until the next change. Requires: contains(id).
  [[nodiscard]] std::string_view at(std::int64_t id) const;
  // Returns false, and changes nothing, if the id is there already.
  bool insert(std::int64_t id, std::string_view row);
  void erase(std::int64_t id);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const;

 private:
  struct Page {
    std::uint64_t present = 0;
    std::vector<char> rows;  // Each one's length and bytes, in the order of their ids.

    // Where the row with this bit starts, or would.
    [[nodiscard]] const char* start_of(std::uint64_t bit) const;
  };

  void trim(Page& page);

  std::unordered_map<std::int64_t, Page> pages_;
  Page* growing_ = nullptr;  // Keeps its spare room until another page grows.
  std::int64_t growing_number_ = 0;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace headrace
