#include "project/files.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <format>
#include <fstream>
#include <iterator>
#include <locale>
#include <system_error>

#include "base/error.h"

namespace headrace {
namespace {

constexpr std::uintmax_t kLargestFileBytes = 16 << 20;

// Text in UTF-16 can pass for UTF-8, but for its zero bytes.
std::size_t utf8_prefix_bytes(std::string_view text) {
  const std::u8string bytes(text.begin(), std::ranges::find(text, '\0'));
  const auto& utf8 = std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  std::mbstate_t state{};
  return static_cast<std::size_t>(
      utf8.length(state, bytes.data(), bytes.data() + bytes.size(), bytes.size()));
}

}  // namespace

std::string decode_text(std::string_view bytes, const std::string& file) {
  if (const std::size_t valid = utf8_prefix_bytes(bytes); valid < bytes.size()) {
    const auto line = std::ranges::count(bytes.substr(0, valid), '\n') + 1;
    throw Error({.what = "the file is not UTF-8 text",
                 .cause = bytes.contains('\0') ? "it holds zero bytes, as UTF-16 does"
                                               : "this line is in another encoding, such as Windows-1252",
                 .fix = "save the file as UTF-8",
                 .place = std::format("{}:{}", file, line)});
  }
  return absl::StrReplaceAll(absl::StripPrefix(bytes, "\xEF\xBB\xBF"), {{"\r\n", "\n"}, {"\r", "\n"}});
}

std::string read_text_file(const std::filesystem::path& folder, const std::string& file) {
  const auto unreadable = [&](std::string cause) {
    return Error({.what = "cannot read the file", .cause = std::move(cause), .place = file});
  };
  std::error_code failure;
  const std::uintmax_t size = std::filesystem::file_size(folder / file, failure);
  if (failure) throw unreadable(failure.message());
  if (size > kLargestFileBytes) throw unreadable(std::format("it is over {} MiB", kLargestFileBytes >> 20));
  std::ifstream stream(folder / file, std::ios::binary);
  if (!stream) throw unreadable(std::generic_category().message(errno));
  return decode_text(std::string(std::istreambuf_iterator<char>(stream), {}), file);
}

bool write_new_file(const std::filesystem::path& path, std::string_view text) {
  const auto unwritable = [&] {
    const std::string cause = std::generic_category().message(errno);
    return Error({.what = "cannot write " + path.string(), .cause = cause});
  };
  static std::atomic<unsigned> drafts;
  const std::string draft = std::format("{}.{}-{}.tmp", path.string(), getpid(), drafts++);
  std::FILE* file = std::fopen(draft.c_str(), "we");
  if (file == nullptr) throw unwritable();
  const absl::Cleanup discard_draft = [&] {
    (void)std::fclose(file);
    unlink(draft.c_str());
  };
  if (std::fwrite(text.data(), 1, text.size(), file) != text.size() || std::fflush(file) != 0 ||
      fsync(fileno(file)) != 0) {
    throw unwritable();
  }
  // Unlike a rename, a link never replaces a file.
  if (link(draft.c_str(), path.c_str()) == 0) return true;
  if (errno == EEXIST) return false;
  throw unwritable();
}

}  // namespace headrace
