#include "serve/lock.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace headrace::serve {

std::optional<Lock> Lock::try_take(const std::filesystem::path& file) {
  Descriptor descriptor(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!descriptor) fail_with_errno("cannot open ", file.native());
  struct flock whole_file{.l_type = F_WRLCK};
  if (fcntl(descriptor.get(), F_OFD_SETLK, &whole_file) == 0) return Lock(std::move(descriptor));
  if (errno == EAGAIN || errno == EACCES) return std::nullopt;
  fail_with_errno("cannot lock ", file.native());
}

bool Lock::is_held(const std::filesystem::path& file) {
  const Descriptor descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  struct flock whole_file{.l_type = F_WRLCK};
  return descriptor && fcntl(descriptor.get(), F_OFD_GETLK, &whole_file) == 0 && whole_file.l_type != F_UNLCK;
}

}  // namespace headrace::serve
