#include "project/project.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <format>
#include <set>
#include <system_error>

#include "project/files.h"
#include "project/memory.h"
#include "project/model_files.h"
#include "project/section.h"
#include "project/source_section.h"
#include "project/values.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;
using Texts = std::vector<std::string>;
using std::chrono::seconds;

constexpr std::size_t kLeastMemoryBytes = 128'000'000;

void read_warehouse(const Section& section, const fs::path& folder, WarehouseSettings& warehouse) {
  section.allow({"url", "memory", "keep"});
  if (const auto url = section.text("url")) {
    const std::string fix = std::format(R"(name a DuckDB file, as in url = "{}")", kDefaultWarehouse);
    std::error_code ignored;
    if (url->substr(0, url->find('/')).contains(':') || url->contains("password=")) {
      section.refuse("url", "a warehouse other than a DuckDB file is not supported by this version", fix);
    } else if (url->ends_with('/') || fs::is_directory(folder / *url, ignored)) {
      section.refuse("url", "it names a folder", fix);
    } else if (url->starts_with('~')) {
      section.refuse("url", "~ is not expanded", "write ${HOME} instead");
    } else {
      warehouse.file = (folder / *url).lexically_normal();
    }
  }
  if (const auto text = section.text("memory")) {
    const auto bytes = parse_bytes(*text);
    if (bytes && *bytes >= kLeastMemoryBytes) {
      warehouse.memory_bytes = *bytes;
    } else {
      section.refuse(
          "memory",
          bytes ? std::format("it must be at least {}MB", kLeastMemoryBytes / 1'000'000) : "it is not a size",
          R"(write one number and its unit, as in "512MB" or "4GB")");
    }
  }
  warehouse.keep = section.duration<seconds>("keep", seconds(0)).value_or(warehouse.keep);
}

void read_sources(const Section& root, Purpose purpose, Project& project, std::vector<Problem>& problems) {
  std::set<std::string> names;
  for (const Section& section : root.sections("sources")) {
    auto fault = fault_in_source_name(section.name(), project.warehouse.file);
    if (!names.insert(absl::AsciiStrToLower(section.name())).second) {
      fault = "another source has that name, ignoring case";
    }
    if (fault) {
      problems.push_back({.what = std::format("cannot name a source `{}`", section.name()),
                          .cause = *fault,
                          .fix = "rename the section",
                          .place = section.place()});
    }
    project.sources.push_back(read_source(section, project.folder, purpose));
  }
}

std::optional<Texts> read_columns(const Section& section, std::string_view key) {
  auto columns = section.texts(key);
  std::set<std::string> seen;
  for (const std::string& column : columns.value_or(Texts())) {
    if (!seen.insert(absl::AsciiStrToLower(column)).second) section.refuse(key, "it repeats " + column);
  }
  return columns;
}

Refresh read_refresh(const Section& section) {
  const std::string name = section.text("refresh").value_or("auto");
  if (name == "incremental") return Refresh::kIncremental;
  if (name == "recompute") return Refresh::kRecompute;
  if (name != "auto") section.refuse("refresh", R"(it must be "auto", "incremental" or "recompute")");
  return Refresh::kAuto;
}

void read_model(const Section& section, ModelSettings& model) {
  section.allow({"key", "history", "overwrite", "refresh", "every"});
  model.place = section.place();
  model.refresh = read_refresh(section);
  model.every = section.duration<seconds>("every", seconds(1)).value_or(model.every);
  model.overwrite = read_columns(section, "overwrite").value_or(Texts());
  // Unset only if malformed, which has been reported already.
  const auto key = section.find("key") != nullptr ? read_columns(section, "key") : Texts();
  const auto history = section.find("history") != nullptr ? section.flag("history") : false;
  model.key = key.value_or(Texts());
  model.history = history.value_or(false);

  if (model.history && key && key->empty()) {
    section.refuse("history", "a history needs a key to tell whose versions it keeps",
                   R"(add key = ["COLUMN"])");
  }
  if (!model.overwrite.empty() && history == false) {
    section.refuse("overwrite", "it applies only to a history", "add history = true, or remove it");
  }
  for (const std::string& column : model.overwrite) {
    if (std::ranges::any_of(model.key,
                            [&](const auto& part) { return absl::EqualsIgnoreCase(part, column); })) {
      section.refuse("overwrite", column + " is part of the key", "remove it from one of the two");
    }
  }
}

void read_models(const Section& root, std::vector<ModelSettings>& models, std::vector<Problem>& problems) {
  for (const Section& section : root.sections("models")) {
    const auto model = std::ranges::find(models, section.name(), &ModelSettings::name);
    if (model != models.end()) {
      read_model(section, *model);
      continue;
    }
    Texts names;
    for (const ModelSettings& other : models) names.push_back(other.name);
    std::string fix = "write the file, or remove the section";
    if (!names.empty()) fix += std::format("; the nearest model is `{}`", nearest(section.name(), names));
    problems.push_back({.what = std::format("cannot find the model `{}`", section.name()),
                        .cause = std::format("there is no models/{}.sql", section.name()),
                        .fix = fix,
                        .place = section.place()});
    ModelSettings unused;
    read_model(section, unused);
  }
}

Setting read_settings(const fs::path& folder) {
  std::error_code failure;
  if (!fs::exists(folder / kProjectFile, failure) && !failure) {
    throw Error({.what = "no project in " + folder.string(),
                 .cause = std::format("there is no {}", kProjectFile),
                 .fix = "start one with `headrace init URL`, or name its folder with -C"});
  }
  return parse_settings(read_text_file(folder, std::string(kProjectFile)));
}

}  // namespace

std::optional<std::string> fault_in_source_name(std::string_view name, const fs::path& warehouse) {
  constexpr std::array<std::string_view, 6> kReserved{
      "main", "temp", "system", "memory", "information_schema", "pg_catalog"};
  const std::string lower = absl::AsciiStrToLower(name);
  if (name.empty() || name.contains('.') || std::ranges::any_of(name, absl::ascii_iscntrl)) {
    return "a name cannot be empty, or hold a dot or a control character";
  }
  if (std::ranges::contains(kReserved, lower)) return "DuckDB reserves that name";
  if (lower.starts_with(kOwnPrefix)) return std::format("names that start with {} are reserved", kOwnPrefix);
  // DuckDB names a database after its file, up to the first dot.
  const std::string file = warehouse.filename();
  if (absl::EqualsIgnoreCase(name, file.substr(0, file.find('.')))) {
    return std::format("DuckDB could not tell it from the warehouse {}", file);
  }
  return std::nullopt;
}

Project read_project(const fs::path& folder, std::vector<Problem>& problems, Purpose purpose) {
  Project project;
  std::error_code failure;
  // One spelling for the folder, because the project's identity follows from it.
  project.folder = fs::canonical(folder, failure);
  if (failure) {
    problems.push_back({.what = "no project in " + folder.string(), .cause = failure.message()});
    return project;
  }
  project.warehouse = {.file = project.folder / kDefaultWarehouse,
                       .memory_bytes = std::max(usable_memory_bytes() / 2, kLeastMemoryBytes)};
  const std::size_t earlier_problems = problems.size();
  project.models = read_model_files(project.folder, problems);
  try {
    const Setting settings = read_settings(project.folder);
    const Section root(settings, problems);
    root.allow({"warehouse", "sources", "models"}, {"targets", "serve", "members"});
    if (const auto section = root.section("warehouse"))
      read_warehouse(*section, project.folder, project.warehouse);
    read_sources(root, purpose, project, problems);
    read_models(root, project.models, problems);
  } catch (const Error& error) {
    problems.push_back(error.problem());
  }
  if (project.sources.empty() && problems.size() == earlier_problems) {
    problems.push_back({.what = "the project has no source",
                        .fix = R"(add [sources.NAME] with url = "postgresql://USER@HOST/DATABASE")",
                        .place = std::string(kProjectFile)});
  }
  return project;
}

}  // namespace headrace
