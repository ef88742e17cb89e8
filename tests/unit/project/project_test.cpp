#include "project/project.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>

#include "project/memory.h"
#include "project/values.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;

const std::string kSource = "[sources.shop]\nurl = 'postgresql://u:hunter2@h/shop'\n";

class ProjectFolder : public testing::Test {
 protected:
  ProjectFolder() {
    std::string name = testing::TempDir() + "project-XXXXXX";
    folder = fs::canonical(mkdtemp(name.data()));
    write("models/sales.sql", "SELECT 1 AS id");
  }
  void TearDown() override { fs::remove_all(folder); }

  void write(const std::string& file, const std::string& text) const {
    fs::create_directories((folder / file).parent_path());
    std::ofstream(folder / file, std::ios::binary) << text;
  }

  std::vector<std::string> read(const std::string& settings, Purpose purpose = Purpose::kAny) {
    write("headrace.toml", settings);
    std::vector<Problem> problems;
    project = read_project(folder, problems, purpose);
    std::vector<std::string> texts;
    std::ranges::transform(problems, std::back_inserter(texts), &Problem::text);
    return texts;
  }

  fs::path folder;
  Project project;
};

TEST_F(ProjectFolder, ReadsEverySetting) {
  setenv("PROJECT_TEST_USER", "${cdc}", 1);  // NOLINT(concurrency-mt-unsafe)
  ASSERT_THAT(read(R"(
    [warehouse]
    url = "data/../w.db"
    memory = "1.5 GiB"
    keep = "7d"
    [sources.shop]
    url = "postgres://${PROJECT_TEST_USER}@h/$${x}$"
    tables = ["a", "s.*"]
    exclude_tables = ["s.b"]
    exclude_columns = ["*.secret"]
    types = { "a.x" = "DOUBLE", a.y = "VARCHAR" }
    capture = "log"
    [models.sales]
    key = ["id"]
    history = true
    overwrite = ["email"]
    refresh = "incremental"
    every = "90s"
  )"),
              IsEmpty());
  EXPECT_EQ(project.warehouse.file, folder / "w.db");
  EXPECT_EQ(project.warehouse.memory_bytes, 1536U << 20U);
  EXPECT_EQ(project.warehouse.keep, 168h);
  const SourceSettings& source = project.sources.at(0);
  EXPECT_EQ(source.url, "postgres://${cdc}@h/${x}$");
  EXPECT_THAT(source.tables, testing::Optional(ElementsAre("a", "s.*")));
  EXPECT_THAT(source.exclude_tables, ElementsAre("s.b"));
  EXPECT_THAT(source.exclude_columns, ElementsAre("*.secret"));
  EXPECT_THAT(source.types, ElementsAre(Pair("a.x", "DOUBLE"), Pair("a.y", "VARCHAR")));
  const ModelSettings& model = project.models.at(0);
  EXPECT_THAT(model.key, ElementsAre("id"));
  EXPECT_TRUE(model.history);
  EXPECT_THAT(model.overwrite, ElementsAre("email"));
  EXPECT_EQ(model.refresh, Refresh::kIncremental);
  EXPECT_EQ(model.every, 90s);
  EXPECT_EQ(model.place, "headrace.toml:13");
}

TEST_F(ProjectFolder, EachMistakeGetsOneProblemWithItsLineAndNoPassword) {
  struct Case {
    std::string added;
    int line;
    std::string says;
  };
  const std::string url = "\nurl = 'postgresql:///x'";
  for (const Case& bad : std::vector<Case>{
           {"tabels = ['a']", 3, "did you mean `tables`?"},
           {"[source.x]", 3, "did you mean `sources`?"},
           {"tables = 'a'", 3, "must be a list"},
           {"tables = []", 3, "the list is empty"},
           {"tables = ['${PROJECT_TEST_UNSET}']", 3, "PROJECT_TEST_UNSET is not set"},
           {"exclude_columns = ['email']", 3, "email names no table"},
           {"capture = 'trigger'", 3, "must be one of"},
           {"marker = { a = 'b' }", 3, "does not apply"},
           {"[serve]\npassword = 'hunter2'", 3, "not supported"},
           {"[sources.b]", 3, "the source b has none"},
           {"[sources.b]\nurl = 'mysql://u:hunter2@h'", 4, "no kind of source"},
           {"[sources.b]\nurl = 'postgres://u:${hunter2@h}'", 4, "$${ for a literal"},
           {"[sources.b]\nurl = postgres://u:hunter2@h", 4, "invalid TOML"},
           {"[sources.b]\nurl = \"postgres://u:hunter2@h", 4, "invalid TOML"},
           {"capture\u00A0= 'log'", 3, "no-break space"},
           {"capture = \u201Clog\u201D", 3, "curly quotes"},
           {"[=sources]", 3, "invalid TOML"},
           {"[sources.café]", 3, "invalid TOML"},
           {"tables = [}", 3, "invalid TOML"},
           {"password = thunter2", 3, "invalid TOML"},
           {"password = 99999999999999999999999", 3, "invalid TOML"},
           {"[sources.SHOP]" + url, 3, "ignoring case"},
           {"[sources.Main]" + url, 3, "DuckDB reserves"},
           {"[sources._headrace_x]" + url, 3, "reserved"},
           {"[sources.warehouse]" + url, 3, "warehouse.duckdb"},
           {"[warehouse]\nurl = 'postgresql://u:hunter2@h/w'", 4, "not supported"},
           {"[warehouse]\nmemory = 'hunter2'", 4, "not a size"},
           {"[warehouse]\nmemory = '4MB'", 4, "at least 128MB"},
           {"[warehouse]\nkeep = '-1h'", 4, "not a duration"},
           {"[models.sale]", 3, "the nearest model is `sales`"},
           {"[models.sales]\nhistory = true", 4, "needs a key"},
           {"[models.sales]\nhistory = true\nkey = 'id'", 5, "must be a list"},
           {"[models.sales]\noverwrite = ['a']", 4, "only to a history"},
           {"[models.sales]\nhistory = true\nkey = ['id']\noverwrite = ['ID']", 6, "ID is part of the key"},
           {"[models.sales]\nrefresh = 'fast'", 4, "\"recompute\""},
           {"[models.sales]\nevery = '0s'", 4, "at least 1s"},
           {"# caf\xE9", 3, "not UTF-8"},
       }) {
    EXPECT_THAT(read(kSource + bad.added),
                ElementsAre(AllOf(testing::StartsWith("headrace.toml:" + std::to_string(bad.line) + ": "),
                                  HasSubstr(bad.says), Not(HasSubstr("hunter2")), Not(HasSubstr("999")))))
        << bad.added;
  }
}

TEST_F(ProjectFolder, ReportsAllProblemsAtOnce) {
  write("models/marts/Sales.sql", "SELECT 2");
  write("models/wide.sql", "S\0E\0"s);
  EXPECT_THAT(read("[warehouse]\nkep = '1h'\n" + kSource + "capture = 1"),
              ElementsAre(HasSubstr("has the same name"), HasSubstr("UTF-16"), HasSubstr("`keep`?"),
                          HasSubstr("text in quotes")));
}

TEST_F(ProjectFolder, ReadsFilesAsPeopleSaveThem) {
  write("models/marts/a.SQL", "\xEF\xBB\xBFSELECT\r\n'\xC3\xA9'\r\n");
  for (const char* litter :
       {"sales.sql~", ".#sales.sql", "#sales.sql#", "._a.sql", "a.sql.bak", ".old/a.sql", "README.md"}) {
    write("models/"s + litter, "\xFF");
  }
  ASSERT_THAT(read("\xEF\xBB\xBF[sources.shop]\r\nurl = 'postgresql:///x'\r\n"), IsEmpty());
  ASSERT_EQ(project.models.size(), 2U);
  EXPECT_EQ(project.models[0].name, "a");
  EXPECT_EQ(project.models[0].file, "models/marts/a.SQL");
  EXPECT_EQ(project.models[0].sql, "SELECT\n'\xC3\xA9'\n");
}

TEST_F(ProjectFolder, ReadingTheWarehouseNeedsNoSecret) {
  EXPECT_THAT(read("[sources.a]\nurl = '${PROJECT_TEST_UNSET}'", Purpose::kWarehouseOnly), IsEmpty());
}

TEST_F(ProjectFolder, TomlStringsReadBackAsTheyWere) {
  const std::string name = "a\"\\\n${HOME}$${\x7F\xC3\xA9";
  ASSERT_THAT(read(kSource + "tables = [" + toml_string(name) + "]"), IsEmpty());
  EXPECT_THAT(project.sources.at(0).tables, testing::Optional(ElementsAre(name)));
}

TEST_F(ProjectFolder, IdentityIsStableAndPrivate) {
  ASSERT_THAT(read(kSource), IsEmpty());
  const std::string identity = project_identity(project);
  EXPECT_THAT(identity, testing::MatchesRegex("[0-9a-f]{12}"));
  EXPECT_EQ(project_identity(project), identity);
  EXPECT_EQ(fs::status(project.state_folder()).permissions(), fs::perms::owner_all);
  Project other = project;
  other.warehouse.file = folder / "other.duckdb";
  EXPECT_NE(project_identity(other), identity);
  fs::remove_all(project.state_folder());
  EXPECT_NE(project_identity(project), identity);
}

TEST_F(ProjectFolder, MemoryFollowsTheTightestControlGroup) {
  write("proc/self/cgroup", "0::/a/b\n");
  write("sys/fs/cgroup/a/b/memory.max", "max\n");
  write("sys/fs/cgroup/a/memory.max", "300000000\n");
  EXPECT_EQ(usable_memory_bytes(folder), 300'000'000U);
  write("proc/self/cgroup", "5:cpu:/\n4:memory:/c\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "200000000\n");
  EXPECT_EQ(usable_memory_bytes(folder), 200'000'000U);
}

}  // namespace
}  // namespace headrace
