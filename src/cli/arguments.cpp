#include "cli/arguments.h"

#include <absl/strings/str_replace.h>

#include <CLI/CLI.hpp>
#include <format>
#include <span>

#include "base/text.h"
#include "project/values.h"

namespace headrace::cli {
namespace {

std::string examples_text(const std::vector<std::string>& examples) {
  return "EXAMPLES:\n" + joined(examples, "\n", [](const std::string& example) { return "  " + example; });
}

void declare(CLI::App& app, const Command& command, Invocation& invocation) {
  CLI::App& parser = *app.add_subcommand(command.name, command.summary);
  parser.footer(examples_text(command.examples));
  parser.callback([&] { invocation.command = command.name; });
  if (command.arity != Arity::kNone) {
    CLI::Option& argument = *parser.add_option(
        command.argument.name,
        [&](const CLI::results_t& values) {
          invocation.arguments = values;
          return true;
        },
        command.argument.help);
    if (command.arity == Arity::kOne) argument.required();
    if (command.arity == Arity::kAny) argument.expected(0, -1)->allow_extra_args();
  }
  for (const Parameter& option : command.options) {
    if (option.value.empty()) {
      parser.add_flag_callback(option.name, [&] { invocation.options[option.name] = ""; }, option.help);
      continue;
    }
    CLI::Option& declared = *parser.add_option_function<std::string>(
        option.name, [&](const std::string& value) { invocation.options[option.name] = value; }, option.help);
    declared.type_name(option.value);
    if (!option.choices.empty()) declared.check(CLI::IsMember(option.choices));
  }
}

// The library's messages repeat the words that it did not expect, and one may be a URL with a password.
std::string without_urls(std::string message, std::span<const char* const> words) {
  for (const std::string_view word : words) {
    if (!word.contains('@') && !word.contains("://") && !word.contains("password")) continue;
    for (const std::string_view part : {word, word.substr(word.find('=') + 1)}) {
      if (!part.empty()) message = absl::StrReplaceAll(message, {{part, "..."}});
    }
  }
  return message;
}

Problem usage_problem(const CLI::App& app, std::string message) {
  if (!app.get_subcommands().empty()) {
    return {.what = std::move(message),
            .fix = std::format("see `headrace {} --help`", app.get_subcommands()[0]->get_name())};
  }
  const std::vector<std::string> unexpected = app.remaining();
  if (unexpected.empty() || unexpected[0].starts_with('-')) {
    return {.what = std::move(message), .fix = "see `headrace --help`"};
  }
  std::vector<std::string> names;
  for (const Command& command : commands()) names.push_back(command.name);
  return {.what = "unknown command",
          .cause = "the commands are " + joined(names, ", "),
          .fix = std::format("did you mean `headrace {}`?", nearest(unexpected[0], names))};
}

}  // namespace

std::optional<Invocation> parse_arguments(int count, const char* const* words, Output& output) {
  CLI::App app("Keeps a DuckDB warehouse of SQL models in step with your databases.", "headrace");
  app.get_formatter()->enable_footer_formatting(false);
  app.get_formatter()->column_width(32);
  app.set_version_flag("--version", "headrace " HEADRACE_VERSION, "Print the version and exit");
  std::string folder = ".";
  app.add_option("-C", folder, "The project's folder (default: the current one)")->type_name("DIR");
  app.fallthrough();
  Invocation invocation;
  for (const Command& command : commands()) declare(app, command, invocation);
  app.require_subcommand(0, 1);
  app.footer(examples_text({"headrace init postgresql://cdc@db.example/shop", "headrace check",
                            "headrace run", R"(headrace query "SELECT count(*) FROM shop.orders")"}));
  try {
    app.parse(count, words);
  } catch (const CLI::CallForVersion& version) {
    output.result(std::format("{}\n", version.what()));
    return std::nullopt;
  } catch (const CLI::Success&) {
    output.result(app.help());
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(
        usage_problem(app, without_urls(error.what(), {words, static_cast<std::size_t>(count)})));
  }
  if (invocation.command.empty()) {
    output.message(app.help());
    throw UsageError({.what = "no command was given"});
  }
  invocation.folder = folder;
  return invocation;
}

}  // namespace headrace::cli
