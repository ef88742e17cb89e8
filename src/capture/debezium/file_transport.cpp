#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include <fstream>
#include <utility>

#include "base/text.h"
#include "capture/debezium/json.h"
#include "capture/debezium/transport.h"

namespace headrace::debezium {
namespace {

constexpr const char* kEvents = "events";
constexpr const char* kTransactions = "transactions";

std::ifstream open_stream(const SourceSettings& source) {
  std::ifstream stream(source.path, std::ios::binary);
  if (std::error_code ignored; stream && std::filesystem::is_regular_file(source.path, ignored))
    return stream;
  throw Error({.what = "cannot read " + source.path.string(),
               .cause = "it is missing, unreadable or not a file",
               .fix = "check the source's url; a path starts from the project's folder",
               .place = source.place});
}

// A line is a value, or a key and a value with a tab between them.
class FileLane final : public Lane {
 public:
  FileLane(const SourceSettings& source, std::int64_t from, bool only_transactions)
      : source_(&source), offset_(from), only_transactions_(only_transactions) {}

  std::optional<Message> next(std::int64_t end, const std::stop_token& stop) override {
    // A longer copy may have taken the file's place.
    if (std::exchange(end_, end) != end) (stream_ = open_stream(*source_)).seekg(offset_);
    while (offset_ < end) {
      throw_if_stopped(stop);
      std::getline(stream_, line_);
      const bool has_end = stream_.good();
      const std::int64_t start = offset_;
      std::string_view value = absl::StripPrefix(line_, "\xEF\xBB\xBF");
      std::string_view key;
      if (const auto tab = value.find('\t');
          tab != std::string_view::npos && (value.starts_with("null\t") || is_json(value.substr(0, tab)))) {
        key = value.substr(0, tab);
        value.remove_prefix(tab + 1);
      }
      value = absl::StripAsciiWhitespace(value);
      // The last line may still be being written.
      const bool is_whole = has_end || (value.contains("\"ts_ms\"") && is_json(value));
      if (is_whole) offset_ += std::ssize(line_) + (has_end ? 1 : 0);
      if (!has_end) {
        stream_.clear();
        stream_.seekg(offset_);
      }
      if (!is_whole) break;
      if (only_transactions_ && !value.contains("\"event_count\"")) value = {};
      return Message{.key = key, .value = value, .offset = start, .next = offset_, .rank = start};
    }
    return std::nullopt;
  }

 private:
  bool is_json(std::string_view text) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
    return parser_.parse(text.data(), text.size()).error() == simdjson::SUCCESS;
  }

  const SourceSettings* source_;
  std::ifstream stream_;
  std::int64_t end_ = 0;
  std::int64_t offset_;
  bool only_transactions_;
  std::string line_;
  simdjson::dom::parser parser_;
};

// The file is read twice over, once for the ends of transactions, as if those had a topic of their own.
class FileTransport final : public Transport {
 public:
  explicit FileTransport(const SourceSettings& source) : source_(&source) {}

  LaneNames lanes() override { return {{kEvents}, kTransactions}; }

  Bounds bounds(const std::string& /*lane*/) override {
    std::ifstream stream = open_stream(*source_);
    std::string first_line;
    std::getline(stream, first_line);
    const std::string origin = stream.good() ? digest(first_line) : "";
    stream.clear();
    return {.end = stream.seekg(0, std::ios::end).tellg(), .origin = origin};
  }

  std::unique_ptr<Lane> open(const std::string& lane, std::int64_t from) override {
    return std::make_unique<FileLane>(*source_, from, lane == kTransactions);
  }
  [[nodiscard]] bool may_carry(const std::string& /*lane*/, const std::string& /*table*/) const override {
    return true;
  }
  [[nodiscard]] bool mixes_tables() const override { return true; }

 private:
  const SourceSettings* source_;
};

}  // namespace

std::unique_ptr<Transport> open_file(const SourceSettings& source) {
  return std::make_unique<FileTransport>(source);
}

}  // namespace headrace::debezium
