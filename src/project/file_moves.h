#pragma once

#include <filesystem>
#include <stop_token>

// Changes of files' names that are durable once they return.
namespace headrace {

// Replaces `to`. Between file systems it copies, and `to` is incomplete meanwhile. If it throws or is
// stopped, neither file is left.
void move_file(const std::filesystem::path& from, const std::filesystem::path& to,
               const std::stop_token& stop);

// Within a folder, and at one stroke. Throws, and changes nothing, if `to` exists.
void rename_to_new(const std::filesystem::path& from, const std::filesystem::path& to);

// Gives a file a second name. Throws if `to` exists.
void link_file(const std::filesystem::path& from, const std::filesystem::path& to);

// Within a file system, and at one stroke.
void replace_file(const std::filesystem::path& from, const std::filesystem::path& to);

// Gives `file` the permissions of `model`, if that exists, and its owner where that is allowed.
void match_access(const std::filesystem::path& file, const std::filesystem::path& model);

}  // namespace headrace
