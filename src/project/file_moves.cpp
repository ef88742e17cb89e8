#include "project/file_moves.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/error.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const fs::path& file, int number = errno) {
  throw Error({.what = "cannot write " + file.string(), .cause = std::generic_category().message(number)});
}

void sync(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail(path);
  const absl::Cleanup close_it = [&] { close(descriptor); };
  // Some file systems cannot sync a folder, and need not.
  if (fsync(descriptor) != 0 && errno != EINVAL) fail(path);
}

}  // namespace

void move_file(const fs::path& from, const fs::path& to, const std::stop_token& stop) {
  const absl::Cleanup remove_source = [&] { unlink(from.c_str()); };
  absl::Cleanup remove_target = [&] { unlink(to.c_str()); };
  std::error_code failure;
  fs::rename(from, to, failure);
  if (failure == std::errc::cross_device_link)
    fs::copy_file(from, to, fs::copy_options::overwrite_existing, failure);
  if (failure) fail(to, failure.value());
  sync(to);
  sync(to.parent_path());
  if (stop.stop_requested()) fail(to, ECANCELED);
  std::move(remove_target).Cancel();
}

void rename_to_new(const fs::path& from, const fs::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) != 0) {
    if (errno != EINVAL) fail(to);
    link_file(from, to);  // NFS has links, but not that flag.
    unlink(from.c_str());
  }
  sync(to.parent_path());
}

void link_file(const fs::path& from, const fs::path& to) {
  if (link(from.c_str(), to.c_str()) != 0) fail(to);
  sync(to.parent_path());
}

void replace_file(const fs::path& from, const fs::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) fail(to);
  sync(to.parent_path());
}

void match_access(const fs::path& file, const fs::path& model) {
  struct stat wanted{};
  if (stat(model.c_str(), &wanted) != 0) return;
  if (chown(file.c_str(), wanted.st_uid, wanted.st_gid) != 0 && errno != EPERM && errno != EINVAL) fail(file);
  if (chmod(file.c_str(), wanted.st_mode & ACCESSPERMS) != 0 && errno != EPERM) fail(file);
}

}  // namespace headrace
