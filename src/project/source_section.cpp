#include "project/source_section.h"

#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <format>

namespace headrace {
namespace {

using namespace std::chrono_literals;
using Texts = std::vector<std::string>;

constexpr std::string_view kUrlForms =
    R"(write "postgresql://USER@HOST/DATABASE", "sqlite:FILE", "file:FOLDER", )"
    R"("debezium:kafka://HOST:PORT/PREFIX" or "debezium:file:FILE")";

struct Scheme {
  std::string_view prefix;
  Capture capture;
  bool names_path = false;
};

constexpr auto kSchemes = std::to_array<Scheme>({
    {"postgresql://", Capture::kLog},
    {"postgres://", Capture::kLog},
    {"sqlite:", Capture::kSqlite, true},
    {"file:", Capture::kFiles, true},
    {"debezium:file:", Capture::kDebeziumFile, true},
    {"debezium:kafka://", Capture::kKafka},
});

struct Kind {
  std::string_view name;
  std::chrono::milliseconds every;
  Texts keys;  // Besides those that every source has.
};

// In the order of Capture.
const std::vector<Kind>& kinds() {
  static const std::vector<Kind> all{
      {R"(capture = "log")", 0s, {"capture"}},
      {R"(capture = "standby")", 5s, {"capture", "every", "freshness", "stage"}},
      {R"(capture = "snapshot")", 1min, {"capture", "every", "marker", "full_every"}},
      {"SQLite", 5s, {"every", "marker", "full_every"}},
      {"dropped files", 1s, {"every", "keys", "operation", "time", "settle", "encoding", "decimal", "dates"}},
      {"a file of Debezium events", 200ms, {"every", "keys"}},
      {"Debezium events in Kafka", 200ms, {"every", "keys", "kafka"}}};
  return all;
}

const Kind& kind_of(Capture capture) { return kinds().at(std::to_underlying(capture)); }

// Nothing if the kind of source is not known.
std::optional<SourceSettings> read_url(const Section& section, const std::filesystem::path& folder,
                                       Purpose purpose) {
  if (section.find("url") == nullptr) {
    section.refuse("url", std::format("the source {} has none", section.name()), std::string(kUrlForms));
    return std::nullopt;
  }
  const auto url = purpose == Purpose::kWarehouseOnly ? section.find("url")->text : section.text("url");
  try {
    if (url) return source_at(*url, folder);
  } catch (const Error& error) {
    if (purpose != Purpose::kWarehouseOnly) section.refuse("url", error.problem().cause, error.problem().fix);
  }
  return std::nullopt;
}

void allow_keys(const Section& section, std::optional<Capture> capture) {
  Texts keys{"url", "tables", "exclude_tables", "exclude_columns", "types"};
  for (const Kind& kind : kinds()) {
    for (const std::string& key : kind.keys) {
      if (std::ranges::contains(keys, key)) continue;
      const bool applies = !capture || std::ranges::contains(kind_of(*capture).keys, key);
      if (!applies && section.find(key) == nullptr) continue;
      if (!applies)
        section.refuse(key, std::format("it does not apply to {}", kind_of(*capture).name), "remove it");
      keys.push_back(key);
    }
  }
  section.allow(keys);
}

void read_selection(const Section& section, SourceSettings& source) {
  source.tables = section.texts("tables");
  source.exclude_tables = section.texts("exclude_tables").value_or(Texts());
  source.exclude_columns = section.texts("exclude_columns").value_or(Texts());
  source.types = section.text_map("types");
  if (source.tables && source.tables->empty()) {
    section.refuse("tables", "the list is empty", "name a table, or remove the key to follow them all");
  }
  const auto require_table = [&](std::string_view key, const std::string& column) {
    if (column.contains('.')) return;
    section.refuse(key, std::format("{} names no table", column),
                   std::format(R"(write "TABLE.{0}", or "*.{0}" for every table)", column));
  };
  for (const std::string& column : source.exclude_columns) require_table("exclude_columns", column);
  for (const auto& [column, type] : source.types) require_table("types", column);
}

void read_drops(const Section& section, SourceSettings& source) {
  source.settle = section.duration("settle", 0ms).value_or(source.settle);
  source.operation = section.text_map("operation");
  source.time = section.text_map("time");
  for (const auto& [key, columns] :
       {std::pair("operation", &source.operation), std::pair("time", &source.time)}) {
    for (const auto& [table, column] : *columns) {
      if (source.keys.contains(table) && !source.keys.at(table).empty()) continue;
      section.refuse(key, std::format("the changes of {} need a key to tell which rows they mean", table),
                     std::format(R"(add keys = {{ {} = ["COLUMN"] }})", table));
    }
  }
  TextSettings& text = source.text;
  text.encoding = section.choice("encoding", {"utf-8", "utf-16", "latin-1"}).value_or(text.encoding);
  if (const auto mark = section.choice("decimal", {".", ","})) text.decimal_comma = *mark == ",";
  if (const auto order = section.choice("dates", {"day first", "month first"}))
    text.day_first = *order == "day first";
}

}  // namespace

SourceSettings source_at(const std::string& url, const std::filesystem::path& folder) {
  const auto refusal = [](std::string cause, std::string_view fix) {
    return Error({.what = "cannot use the URL", .cause = std::move(cause), .fix = std::string(fix)});
  };
  const auto* scheme =
      std::ranges::find_if(kSchemes, [&](const Scheme& each) { return url.starts_with(each.prefix); });
  if (scheme == kSchemes.end()) throw refusal("it names no kind of source", kUrlForms);
  SourceSettings source{.url = url, .capture = scheme->capture, .every = kind_of(scheme->capture).every};
  if (!scheme->names_path) return source;

  const std::string_view path = absl::StripPrefix(std::string_view(url).substr(scheme->prefix.size()), "//");
  if (path.empty()) throw refusal("it has no path", kUrlForms);
  if (path.starts_with('~')) throw refusal("~ is not expanded", "write ${HOME} instead");
  source.path = std::filesystem::absolute(folder / path).lexically_normal();
  return source;
}

SourceSettings read_source(const Section& section, const std::filesystem::path& folder, Purpose purpose) {
  const std::optional<SourceSettings> addressed = read_url(section, folder, purpose);
  SourceSettings source = addressed.value_or(SourceSettings{});
  source.name = section.name();
  source.place = section.place();
  const auto capture = section.choice("capture", {"log", "standby", "snapshot"});
  if (source.capture == Capture::kLog && capture && *capture != "log") {
    source.capture = *capture == "standby" ? Capture::kStandby : Capture::kSnapshot;
  }
  allow_keys(section, addressed ? std::optional(source.capture) : std::nullopt);
  read_selection(section, source);
  source.every = section.duration("every", 10ms).value_or(kind_of(source.capture).every);
  source.stage = section.flag("stage").value_or(true);
  source.freshness = section.duration("freshness", 0s).value_or(source.freshness);
  source.full_every = section.duration("full_every", 1s).value_or(source.full_every);
  source.keys = section.list_map("keys");
  source.marker = section.text_map("marker");
  source.kafka = section.text_map("kafka");
  read_drops(section, source);
  return source;
}

}  // namespace headrace
