#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "project/setting.h"

namespace headrace {

// Reads one section of headrace.toml. A value of the wrong form adds a problem and reads as absent.
// No problem quotes a value, since any of them may hold a secret.
class Section {
 public:
  // Both arguments must outlive the section.
  Section(const Setting& setting, std::vector<Problem>& problems)
      : setting_(&setting), problems_(&problems) {}

  [[nodiscard]] const std::string& name() const { return setting_->key; }
  [[nodiscard]] std::string place() const { return setting_->place(); }

  // Reports every other key. Those in `unsupported` are real words of the format, not typing errors.
  void allow(const std::vector<std::string>& keys, const std::vector<std::string>& unsupported = {}) const;

  [[nodiscard]] const Setting* find(std::string_view key) const;
  [[nodiscard]] std::optional<std::string> text(std::string_view key) const;
  [[nodiscard]] std::optional<bool> flag(std::string_view key) const;
  [[nodiscard]] std::optional<std::vector<std::string>> texts(std::string_view key) const;
  template <class Unit>
  [[nodiscard]] std::optional<Unit> duration(std::string_view key, Unit least) const {
    return milliseconds(key, least).transform([](auto exact) { return std::chrono::ceil<Unit>(exact); });
  }
  // One of `choices`.
  [[nodiscard]] std::optional<std::string> choice(std::string_view key,
                                                  const std::vector<std::string>& choices) const;
  // A section of lists of texts.
  [[nodiscard]] std::map<std::string, std::vector<std::string>> list_map(std::string_view key) const;
  // A section of texts. Nested keys are joined by dots, so that a.b and "a.b" mean the same.
  [[nodiscard]] std::map<std::string, std::string> text_map(std::string_view key) const;
  [[nodiscard]] std::optional<Section> section(std::string_view key) const;
  // Every [key.NAME].
  [[nodiscard]] std::vector<Section> sections(std::string_view key) const;

  // Adds a problem at the key's line, or at the section's if the key is absent.
  void refuse(std::string_view key, std::string cause, std::string fix = {}) const;

 private:
  [[nodiscard]] std::optional<std::chrono::milliseconds> milliseconds(std::string_view key,
                                                                      std::chrono::milliseconds least) const;
  [[nodiscard]] bool has_kind(const Setting* setting, Setting::Kind kind) const;
  [[nodiscard]] std::optional<std::string> expanded(const Setting* setting) const;
  void collect(const Setting& section, const std::string& prefix,
               std::map<std::string, std::string>& map) const;

  const Setting* setting_;
  std::vector<Problem>* problems_;
};

}  // namespace headrace
