#include "project/model_files.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <map>
#include <string>
#include <tuple>

#include "project/files.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

// Hidden files, and the locks and backups that editors leave.
bool is_litter(const fs::path& path) {
  return std::string_view(".#~").contains(path.filename().native().front());
}

std::vector<ModelSettings> list_models(const fs::path& folder) {
  std::vector<ModelSettings> models;
  if (!fs::exists(folder / "models")) return models;
  const auto options = fs::directory_options::follow_directory_symlink;
  for (fs::recursive_directory_iterator entry(folder / "models", options); entry != fs::end(entry); ++entry) {
    const fs::path& path = entry->path();
    if (is_litter(path)) {
      entry.disable_recursion_pending();
    } else if (absl::EqualsIgnoreCase(path.extension().native(), ".sql") && !entry->is_directory()) {
      const std::string file = path.lexically_relative(folder);
      models.push_back({.name = path.stem(), .file = file, .place = file});
    }
  }
  std::ranges::sort(models, {}, [](const ModelSettings& model) { return std::tie(model.name, model.file); });
  return models;
}

}  // namespace

std::vector<ModelSettings> read_model_files(const fs::path& folder, std::vector<Problem>& problems) {
  std::vector<ModelSettings> models;
  try {
    models = list_models(folder);
  } catch (const fs::filesystem_error& error) {
    problems.push_back(
        {.what = "cannot list the models", .cause = error.code().message(), .place = "models"});
  }
  std::map<std::string, std::string> file_by_name;
  for (ModelSettings& model : models) {
    const auto refuse = [&](const std::string& cause, const std::string& fix) {
      problems.push_back(
          {.what = "cannot use the model " + model.name, .cause = cause, .fix = fix, .place = model.file});
    };
    const auto [first, fresh] = file_by_name.emplace(absl::AsciiStrToLower(model.name), model.file);
    if (!fresh)
      refuse(first->second + " has the same name, ignoring case and folders", "rename one of the files");
    if (first->first.starts_with(kOwnPrefix)) {
      refuse("names that start with " + std::string(kOwnPrefix) + " are reserved", "rename the file");
    }
    try {
      model.sql = read_text_file(folder, model.file);
      if (absl::StripAsciiWhitespace(model.sql).empty())
        refuse("its file is empty", "write one SELECT in it");
    } catch (const Error& error) {
      problems.push_back(error.problem());
    }
  }
  return models;
}

}  // namespace headrace
