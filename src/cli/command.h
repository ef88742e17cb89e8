#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "base/error.h"
#include "serve/control.h"

namespace headrace {
class Installation;
}

// To add a command, write a file in commands/ that returns its Command, and list it in command.cpp.
namespace headrace::cli {

using serve::Output;

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kWrongUsage = 2;

// Ends the program with kWrongUsage.
class UsageError : public Error {
 public:
  using Error::Error;
};

enum class Format : std::uint8_t { kTable, kCsv, kJson };

// A command as the user gave it.
struct Invocation {
  std::filesystem::path folder;
  std::string command;
  std::vector<std::string> arguments;
  std::map<std::string, std::string> options;  // Those that were given, by name; a flag's value is empty.

  [[nodiscard]] Format format() const;
};

struct Parameter {
  std::string name;
  std::string help;
  std::string value;  // What help calls an option's value; empty for a flag.
  std::vector<std::string> choices;
};

enum class Arity : std::uint8_t { kNone, kOne, kAny };

struct Command {
  std::string name;
  std::string summary;
  std::vector<std::string> examples;
  Arity arity = Arity::kNone;
  Parameter argument;
  std::vector<Parameter> options;
  // Runs in the process that the user started, and returns the exit status.
  int (*start)(const Invocation&, Output&) = nullptr;
  // The part that needs the warehouse. It runs in whichever process has that open (see dispatch.h), and is
  // begun again if that process ends before the first result, so repeating it must be harmless.
  int (*perform)(Installation&, const Invocation&, Output&, const std::stop_token&) = nullptr;
};

[[nodiscard]] Parameter format_option();

[[nodiscard]] const std::vector<Command>& commands();
// Throws if there is none.
[[nodiscard]] const Command& command_named(const std::string& name);

Command init_command();
Command check_command();
Command run_command();
Command query_command();
Command wait_command();
Command status_command();
Command verify_command();
Command explain_command();
Command resync_command();
Command detach_command();
Command backup_command();
Command restore_command();
Command erase_command();

}  // namespace headrace::cli
