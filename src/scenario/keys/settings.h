// What the user wrote, flattened to one value for each key of the table.
#pragma once

#include <map>

#include "io/document.h"
#include "scenario/keys/key_name.h"

namespace shardlab {

/// Later layers win.
enum class Layer { profile_file, model_file, imported_file, scenario_file, command_line };

struct Setting : Value {
  Layer layer = Layer::command_line;
  std::filesystem::path folder;  ///< that a relative path in the value starts from

  [[nodiscard]] std::filesystem::path file() const;
};

class Settings {
 public:
  /// Takes the value of the key or section at `path`, or a whole scenario if that is empty. Refuses unknown keys.
  void add(const std::string& path, const Value& value, Layer layer, const std::filesystem::path& folder = {});
  /// Takes "key=value".
  void add_override(const std::string& assignment);
  /// Adds the settings of `lower` whose keys are not set here.
  void fall_back_on(const Settings& lower);

  void put(KeyName key, const Setting& setting) { values_.insert_or_assign(key, setting); }
  void erase(KeyName key) { values_.erase(key); }

  [[nodiscard]] const Setting* find(KeyName key) const;
  [[nodiscard]] const Setting* find(const std::same_as<std::string> auto& path) const {
    const std::optional<KeyName> key = KeyName::parse(path);
    return key ? find(*key) : nullptr;
  }
  /// Whether the key is set, and in that layer.
  [[nodiscard]] bool is_from(KeyName key, Layer layer) const {
    return find(key) != nullptr && find(key)->layer == layer;
  }
  [[nodiscard]] const std::map<KeyName, Setting>& all() const { return values_; }

 private:
  void add_section(const std::string& section, const Value& value, Layer layer, const std::filesystem::path& folder);
  /// Takes an override of a part of `faults` or `strategies`, such as "faults.0.step".
  void add_inside(const std::string& key, const Value& value);
  void erase_within(const std::string& section, Layer up_to);

  std::map<KeyName, Setting> values_;
};

/// A list's items, or the words of "a,b", which is how a list is typed after a flag.
std::vector<Value> items_of(const Value& value, const char* separators = ", ");

}  // namespace shardlab
