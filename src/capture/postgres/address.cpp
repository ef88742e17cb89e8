#include "capture/postgres/address.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <libpq-fe.h>

#include <cstdlib>
#include <format>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "capture/source.h"

namespace headrace {
namespace {

// A URI, cut where libpq cuts it.
struct UriParts {
  std::string_view scheme;       // "postgresql://"
  std::string_view credentials;  // "user:password"
  std::string_view location;     // "host:5432/database"
  std::string_view query;        // "sslmode=require"
};

std::optional<UriParts> split_uri(std::string_view url) {
  if (!url.starts_with("postgresql://") && !url.starts_with("postgres://")) return std::nullopt;
  UriParts parts{.scheme = url.substr(0, url.find("//") + 2)};
  url.remove_prefix(parts.scheme.size());
  if (const auto end = url.find_first_of("@/"); end != std::string_view::npos && url[end] == '@') {
    parts.credentials = url.substr(0, end);
    url.remove_prefix(end + 1);
  }
  parts.location = url.substr(0, url.find('?'));
  if (parts.location.size() < url.size()) parts.query = url.substr(parts.location.size() + 1);
  return parts;
}

// libpq reads on to the closing bracket, and so would take the parameters for part of an IPv6 address.
bool ends_in_brackets(std::string_view location) {
  const std::size_t last = location.find_last_of("[]");
  return last != std::string_view::npos && location[last] == '[';
}

bool is_secret(std::string_view keyword) {
  return keyword.ends_with("password") || keyword.ends_with("_secret") || keyword.starts_with("scram_");
}

std::string uri_without_secrets(const UriParts& parts) {
  std::string url(parts.scheme);
  const std::string_view user = parts.credentials.substr(0, parts.credentials.find(':'));
  if (!user.empty()) url.append(user).append("@");
  url.append(parts.location);
  std::vector<std::string_view> kept;
  for (const std::string_view setting : absl::StrSplit(parts.query, '&', absl::SkipEmpty())) {
    const auto keywords = postgres::parse_url(std::format("postgresql:///?{}", setting), "");
    if (keywords.empty() || !is_secret(keywords.begin()->first)) kept.push_back(setting);
  }
  return kept.empty() ? url : url + "?" + joined(kept, "&");
}

std::string keywords_without_secrets(std::map<std::string, std::string> keywords) {
  std::erase_if(keywords, [](const auto& entry) { return is_secret(entry.first); });
  return joined(keywords, " ", [](const auto& entry) {
    return std::format("{}='{}'", entry.first,
                       absl::StrReplaceAll(entry.second, {{"\\", "\\\\"}, {"'", "\\'"}}));
  });
}

}  // namespace

std::map<std::string, std::string> postgres::parse_url(const std::string& url, const std::string& place) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  std::map<std::string, std::string> keywords;
  for (const PQconninfoOption* option = options.get(); option != nullptr && option->keyword != nullptr;
       ++option) {
    if (option->val != nullptr) keywords[option->keyword] = option->val;
  }
  // libpq takes the rest of a password with a bare @ or / for a host, port or database, and would then
  // show it in its messages.
  const auto uri = split_uri(url);
  const bool spills =
      (uri && uri->location.contains('@')) ||
      (keywords.contains("port") && keywords["port"].find_first_not_of("0123456789, ") != std::string::npos);
  if (!options || spills || (uri && ends_in_brackets(uri->location)) || url.contains('\0')) {
    throw Error({.what = "cannot read the source's URL",
                 .cause = "it is malformed, or has a parameter that libpq does not know",
                 .fix =
                     "write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for @, %2F for / "
                     "and %25 for % inside a part",
                 .place = place});
  }
  return keywords;
}

SourceAddress source_address(const std::string& url) {
  auto keywords = postgres::parse_url(url, "");
  const auto setting = [&](const std::string& keyword, const char* variable) -> std::string {
    if (keywords.contains(keyword)) return keywords[keyword];
    const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
    return value == nullptr ? "" : value;
  };
  std::string database = setting("dbname", "PGDATABASE");
  if (database.empty()) database = setting("user", "PGUSER");
  const auto uri = split_uri(url);
  return {.database = database,
          .url_without_password = uri ? uri_without_secrets(*uri) : keywords_without_secrets(keywords),
          .had_password = keywords.contains("password")};
}

}  // namespace headrace
