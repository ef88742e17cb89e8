#include <format>
#include <iostream>

#include "cli/dispatch.h"
#include "cli/output/console.h"
#include "cli/output/writer.h"
#include "pipeline/installation.h"
#include "project/files.h"

namespace headrace::cli {
namespace {

std::string read_standard_input() {
  std::string sql(serve::kMaxRequestBytes, '\0');
  if (std::cin.read(sql.data(), std::ssize(sql))) {
    throw Error({.what = "cannot run the query",
                 .cause = std::format("it is over {} MiB", serve::kMaxRequestBytes >> 20)});
  }
  sql.resize(static_cast<std::size_t>(std::cin.gcount()));
  return decode_text(sql, "stdin");
}

int start(const Invocation& given, Output& output) {
  Invocation invocation = given;
  if (invocation.arguments.at(0) == "-") invocation.arguments[0] = read_standard_input();
  try {
    return perform_reading(invocation, output, Purpose::kWarehouseOnly);
  } catch (const OutputClosed&) {
    return kSuccess;
  }
}

int perform(Installation& installation, const Invocation& invocation, Output& output,
            const std::stop_token& stop) {
  const Formulas formulas = invocation.options.contains("--verbatim") ? Formulas::kKeep : Formulas::kDefuse;
  const auto writer = make_writer(invocation.format(), output, formulas);
  const auto warnings =
      installation.query(invocation.arguments.at(0), encoding_for(invocation.format()), *writer, stop);
  writer->finish();
  for (const Problem& warning : warnings) show_warning(output, warning);
  return kSuccess;
}

}  // namespace

Command query_command() {
  return {
      .name = "query",
      .summary = "Read the warehouse, whether or not `run` is going",
      .examples = {R"(headrace query "SELECT * FROM shop.orders LIMIT 10")",
                   R"(headrace query --format json "DESCRIBE shop.orders")",
                   "headrace query --format csv - < report.sql > report.csv"},
      .arity = Arity::kOne,
      .argument = {.name = "SQL", .help = "One statement that only reads, or - to take it from stdin"},
      .options = {format_option(),
                  {.name = "--verbatim", .help = "In CSV, put no ' before text that looks like a formula"}},
      .start = start,
      .perform = perform};
}

}  // namespace headrace::cli
