// headrace.toml: its encoding, sections, variables, sizes and durations.
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <format>
#include <fstream>

#include "project/project.h"
#include "target.h"

namespace headrace::fuzz {
namespace {

namespace fs = std::filesystem;

struct Folder {
  Folder() {
    fs::create_directories(path / "models");
    std::ofstream(path / "models/sales.sql") << "SELECT 1 AS id";
    // So that a seed gives the same inputs on every machine.
    clearenv();
    setenv("KEEP", "7d", 1);
  }
  ~Folder() { fs::remove_all(path); }

  fs::path path = fs::temp_directory_path() / std::format("headrace-fuzz-{}", getpid());
};

}  // namespace

std::vector<std::string> seeds() {
  const std::string source = "[sources.shop]\nurl = \"postgres://db.invalid/$${x}\\u00e9\"\n";
  return {
      source + "[warehouse]\nurl = '''data/../w.db'''\nmemory = '1.5 GiB'\nkeep = '${KEEP}'\n",
      source + "tables = ['a', 's.*']\nexclude_columns = ['*.b']\ntypes = { 'a.x' = 'DOUBLE', a.y = 'TEXT' }",
      "\xEF\xBB\xBF" + source + "[models.sales] # é\r\nkey = ['id']\nhistory = true\noverwrite = ['a']\n",
      source +
          "[models]\nsales.refresh = 'recompute'\nsales.every = '90s'\n# 1e3 0x1F "
          "2027-01-03T04:05:06Z"};
}

void decode(std::string_view input) {
  static const Folder folder;
  fs::remove(folder.path / kProjectFile);  // Some file systems flush a file that is overwritten.
  std::ofstream(folder.path / kProjectFile, std::ios::binary) << input;
  std::vector<Problem> problems;
  (void)read_project(folder.path, problems);
  if (!problems.empty()) throw Error(problems.front());
}

}  // namespace headrace::fuzz
