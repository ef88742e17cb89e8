#include "capture/files/folder.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <format>
#include <fstream>
#include <regex>

#include "base/text.h"
#include "capture/polled/polled_source.h"
#include "capture/selection.h"

namespace headrace::files {
namespace {

namespace fs = std::filesystem;

std::optional<Drop::Format> format_of(const fs::path& path) {
  const std::string name = absl::AsciiStrToLower(path.filename().string());
  const std::string extension = fs::path(absl::StripSuffix(name, ".gz")).extension();
  if (extension == ".csv" || extension == ".tsv" || extension == ".txt") return Drop::Format::kCsv;
  if (extension == ".parquet") return Drop::Format::kParquet;
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json") return Drop::Format::kJson;
  if (extension == ".xlsx" || extension == ".xls" || extension == ".ods") return Drop::Format::kSpreadsheet;
  return std::nullopt;
}

// What editors, copy tools and batch jobs keep beside their files.
bool is_auxiliary(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') || name.starts_with('_') || name.starts_with('~') ||
         absl::StartsWithIgnoreCase(name, "readme.");
}

// The kernel grants a lease only on a file that nobody has open for writing. On another owner's file or a
// network's it grants none, and then the file's age alone has to tell.
bool is_open_for_writing(const fs::path& path) {
  // NOLINTBEGIN(cppcoreguidelines-pro-type-vararg)
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return false;
  fcntl(file, F_SETSIG, SIGURG);  // The default signal for a broken lease would end us.
  const bool refused = fcntl(file, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
  // NOLINTEND(cppcoreguidelines-pro-type-vararg)
  close(file);
  return refused;
}

struct NamedTime {
  Micros time = 0;
  std::size_t place = 0;
};

// As in orders_2027-01-05T100000Z.csv or 20270105.csv. Without an offset it is UTC.
std::optional<NamedTime> time_in_name(const std::string& name) {
  static const std::regex form(
      R"((?:^|\D)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d))"
      R"((?:[T_ -]?([01]\d|2[0-3])[-_:.]?([0-5]\d)(?:[-_:.]?([0-5]\d)(\.\d{1,6})?)?(Z|[-+]\d\d:?\d\d)?)?(?!\d))");
  std::smatch parts;
  if (!std::regex_search(name, parts, form)) return std::nullopt;
  const auto part = [&](std::size_t place, const char* otherwise = "00") {
    return parts[place].matched ? parts.str(place) : otherwise;
  };
  const std::string text = std::format("{}-{}-{}T{}:{}:{}{}{}", part(1), part(2), part(3), part(4), part(5),
                                       part(6), part(7, ""), part(8, "Z"));
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, text, &time, nullptr)) return std::nullopt;
  return NamedTime{absl::ToUnixMicros(time), static_cast<std::size_t>(parts.position(1))};
}

// Of a file that is not in a table's folder.
std::string table_in_name(const std::string& name) {
  std::string stem = name.substr(0, name.find('.'));
  const auto named = time_in_name(name);
  if (!named || named->place == 0) return stem;
  return stem.substr(0, stem.find_last_not_of("-_ ", named->place - 1) + 1);
}

Micros micros(const timespec& time) { return absl::ToUnixMicros(absl::TimeFromTimespec(time)); }

std::string mark_of(const fs::path& drop) { return drop.string() + ".confirmed"; }

std::optional<Drop> drop_at(const SourceSettings& source, const fs::path& path) {
  const auto format = format_of(path);
  struct stat status{};
  if (!format || is_auxiliary(path) || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return std::nullopt;
  const auto named = time_in_name(path.filename());
  // A sender whose clock is ahead does not make a file wait.
  const Micros modified = std::min(micros(status.st_mtim), micros(status.st_ctim));
  struct stat mark{};
  return Drop{.path = path,
              .name = path.lexically_relative(source.path),
              .format = *format,
              .time = named ? named->time : modified,
              .time_in_name = named.has_value(),
              .size = status.st_size,
              .modified = modified,
              .confirmed = stat(mark_of(path).c_str(), &mark) == 0 && micros(mark.st_ctim) >= modified};
}

Folder list_all(const SourceSettings& source) {
  Folder folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(source.path)) {
    const std::string name = entry.path().filename();
    if (is_auxiliary(name)) continue;
    if (auto drop = drop_at(source, entry)) folder[table_in_name(name)].push_back(std::move(*drop));
    if (!entry.is_directory()) continue;
    std::vector<Drop>& drops = folder[name];
    if (!is_chosen(source, {.table = name})) continue;
    for (const fs::directory_entry& file : fs::directory_iterator(entry)) {
      if (auto drop = drop_at(source, file)) drops.push_back(std::move(*drop));
    }
  }
  return folder;
}

}  // namespace

Folder list_drops(const SourceSettings& source, bool patient, const std::stop_token& stop) {
  Folder folder;
  try {
    folder = list_all(source);
  } catch (const fs::filesystem_error& error) {
    throw Error({.what = "cannot list " + error.path1().string(),
                 .cause = error.code().message(),
                 .fix = "check the source's url; a path starts from the project's folder",
                 .place = source.place});
  }
  const Micros now = wall_clock();
  const Micros settle = std::chrono::microseconds(source.settle).count();
  Micros rest = 0;
  for (auto& [table, drops] : folder) {
    std::ranges::sort(drops, {}, [](const Drop& each) { return std::tie(each.time, each.name); });
    std::erase_if(drops, [&](const Drop& each) { return each.time_in_name && each.time > now; });
    for (Drop& drop : drops) {
      if (is_open_for_writing(drop.path)) break;
      if (drop.modified + settle > now) rest = std::max(rest, std::min(drop.modified + settle - now, settle));
      drop.ready = drop.modified + settle <= now && (&drop == drops.data() || std::prev(&drop)->ready);
    }
  }
  if (!patient || rest == 0) return folder;
  pause_for(std::chrono::ceil<std::chrono::milliseconds>(std::chrono::microseconds(rest)), stop);
  return list_drops(source, false, stop);
}

bool is_unchanged(const Drop& drop) {
  const auto now = drop_at({}, drop.path);
  return now && now->size == drop.size && now->modified == drop.modified;
}

std::string checksum(const Drop& drop) {
  constexpr std::streamsize kPieceBytes = 1 << 18;
  std::ifstream file(drop.path, std::ios::binary);
  std::string piece(kPieceBytes, '\0');
  std::string sum;
  while (file.read(piece.data(), kPieceBytes).gcount() > 0)
    sum = digest(sum + digest({piece.data(), static_cast<std::size_t>(file.gcount())}));
  return sum;
}

void refuse(const Drop& drop, std::string cause, std::string fix) {
  throw TableError({.what = "cannot apply " + drop.name, .cause = std::move(cause), .fix = std::move(fix)});
}

void hold(const Drop& drop, const std::string& reason) {
  if (drop.confirmed) return;
  refuse(drop, "it is held, because " + reason,
         std::format(
             "if that is right, confirm it by making or touching the file {}; if not, remove or replace it",
             mark_of(drop.path)));
}

}  // namespace headrace::files
