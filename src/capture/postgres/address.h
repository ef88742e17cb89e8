#pragma once

#include <map>
#include <string>

namespace headrace::postgres {

// libpq's keywords and their values, as far as the URL sets them. Throws if it is malformed, without
// quoting any of it.
[[nodiscard]] std::map<std::string, std::string> parse_url(const std::string& url, const std::string& place);

}  // namespace headrace::postgres
