#include "pipeline/replacement.h"

#include <algorithm>
#include <format>

#include "base/failpoint.h"
#include "pipeline/resources.h"
#include "pipeline/room.h"
#include "project/file_moves.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

constexpr const char* kKeptSuffix = ".replaced-";

// Replacing a symbolic link would leave the old file where it is.
fs::path real_file(const Project& project) {
  std::error_code failure;
  const fs::path real = fs::weakly_canonical(project.warehouse.file, failure);
  return failure ? project.warehouse.file : real;
}

fs::path work_folder(const Project& project) { return real_file(project).string() + ".headrace-work"; }

// The suffixes of the logs that lie beside a file.
std::vector<std::string> logs_of(const fs::path& file) {
  std::vector<std::string> found;
  for (const char* suffix : kLogSuffixes) {
    if (fs::exists(file.string() + suffix)) found.emplace_back(suffix);
  }
  return found;
}

}  // namespace

Replacement::Replacement(const Project& project)
    : file_(real_file(project)), options_(engine_options(project, Access::kWrite)) {
  options_.spill_folder = work_folder(project);
  std::error_code failure;
  fs::remove_all(options_.spill_folder, failure);
  if (!failure) fs::create_directory(options_.spill_folder, failure);
  if (!failure) fs::permissions(options_.spill_folder, fs::perms::owner_all, failure);
  if (failure)
    throw Error({.what = "cannot set up " + options_.spill_folder.string(), .cause = failure.message()});
}

Replacement::~Replacement() {
  std::error_code ignored;
  fs::remove_all(options_.spill_folder, ignored);
}

std::unique_ptr<Engine> Replacement::open_warehouse() const { return open_engine(options_); }

std::unique_ptr<Engine> Replacement::open_other(const fs::path& file) const {
  EngineOptions other = options_;
  other.file = file;
  other.read_only = true;
  return open_engine(other);
}

void Replacement::copy_from(Engine& engine) const {
  move_file(engine.copy({}), draft(), {});
  match_access(draft(), file_);
}

fs::path Replacement::keep_old() const {
  const auto name = [&](int number) { return std::format("{}{}{}", file_.string(), kKeptSuffix, number); };
  int number = 1;
  while (fs::exists(name(number)) || !logs_of(name(number)).empty()) ++number;
  const bool exists = fs::exists(file_);
  if (exists) link_file(file_, name(number));
  // Only a file that could not be opened, or is lost, still has logs.
  for (const std::string& suffix : logs_of(file_))
    rename_to_new(file_.string() + suffix, name(number) + suffix);
  return exists ? name(number) : "";
}

void Replacement::install() const {
  // The old file needs its log, and the new one would be spoilt by it.
  if (!logs_of(file_).empty()) {
    throw Error({.what = "cannot replace " + file_.string(),
                 .cause = "its last commits could not be moved from its log into it",
                 .fix = "free some disk space, and try again"});
  }
  failpoint("before replacing");
  replace_file(draft(), file_);
  failpoint("after replacing");
}

void require_room_for_replacement(const Project& project, const fs::path& file) {
  require_room_for_copy(file, real_file(project).parent_path());
}

std::vector<fs::path> replaced_warehouses(const Project& project) {
  const fs::path file = real_file(project);
  std::vector<fs::path> kept;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(file.parent_path(), unreadable)) {
    if (entry.path().string().starts_with(file.string() + kKeptSuffix)) kept.push_back(entry.path());
  }
  std::ranges::sort(kept);
  return kept;
}

void remove_leftovers(const Project& project) {
  std::error_code ignored;
  fs::remove_all(work_folder(project), ignored);
  for (const fs::path& folder : abandoned_spill_folders(project)) fs::remove_all(folder, ignored);
  // A restore that got no further than `keep_old` has left a second name for the warehouse itself.
  for (const fs::path& kept : replaced_warehouses(project)) {
    if (!fs::is_symlink(kept, ignored) && logs_of(kept).empty() &&
        fs::equivalent(kept, project.warehouse.file, ignored)) {
      fs::remove(kept, ignored);
    }
  }
}

}  // namespace headrace
