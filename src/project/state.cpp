#include <absl/strings/ascii.h>

#include <format>
#include <random>
#include <system_error>

#include "base/text.h"
#include "project/files.h"
#include "project/project.h"

namespace headrace {

namespace fs = std::filesystem;

void prepare_state_folder(const Project& project) {
  const fs::path folder = project.state_folder();
  std::error_code failure;
  fs::create_directory(folder, failure);
  if (!failure) fs::permissions(folder, fs::perms::owner_all, failure);
  if (failure) {
    throw Error({.what = "cannot set up " + folder.string(),
                 .cause = failure.message(),
                 .fix = "run headrace as the user who owns the project"});
  }
}

std::string project_identity(const Project& project) {
  const std::string file = std::format("{}/identity", kStateFolder);
  std::error_code ignored;
  if (!fs::exists(project.folder / file, ignored)) {
    prepare_state_folder(project);
    std::random_device random;
    write_new_file(project.folder / file, std::format("{:08x}{:08x}\n", random(), random()));
  }
  const std::string number(absl::StripAsciiWhitespace(read_text_file(project.folder, file)));
  return digest(number + project.warehouse.file.string()).substr(0, 12);
}

}  // namespace headrace
