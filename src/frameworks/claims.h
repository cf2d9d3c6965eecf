// What a file says about the keys of a scenario. Every reader gives claims, and merge.h settles them.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <optional>

#include "scenario/keys/settings.h"
#include "scenario/scenario.h"

namespace shardlab::import {

/// A default is what the framework does when the file is silent. It gives way to another file's written value.
enum class Basis { written, by_default };

struct Claim {
  std::string key;
  Setting setting;  ///< in the words of its file, so that a refusal points there
  Basis basis = Basis::written;
  /// For a value that follows from other keys, such as a batch from the count of cards. No text withdraws the claim.
  std::function<std::string(const Scenario&)> derive;
  bool follows_plan = false;  ///< it is derived again whenever a search, a remedy or a recovery changes the plan
};

struct Claims {
  std::vector<Claim> claims;
  Names notes;
  std::vector<Unmodelled> unmodelled;
  std::set<std::string> switches;  ///< see Scenario

  /// `source` with another value, in the same place.
  template <typename T>
  static Value with_text(Value source, const T& text) {
    source.kind = Value::Kind::scalar;
    source.scalar = fmt::format("{}", text);
    source.children.clear();
    return source;
  }

  void add(const std::string& key, const Value& value, Basis basis = Basis::written) {
    claims.push_back({key, {value, Layer::imported_file}, basis});
  }

  template <typename T>
  void add(const std::string& key, const Value& source, const T& text, Basis basis = Basis::written) {
    add(key, with_text(source, text), basis);
  }

  void derive_text(const std::string& key, const Value& source, Basis basis, decltype(Claim::derive) rule) {
    claims.push_back({key, {source, Layer::imported_file}, basis, std::move(rule)});
  }

  /// A default that the tool sets by the plan.
  void follow_plan(const std::string& key, const Value& source, decltype(Claim::derive) rule) {
    claims.push_back({key, {source, Layer::imported_file}, Basis::by_default, std::move(rule), true});
  }

  void derive(const std::string& key, const Value& source, Basis basis,
              std::function<std::optional<int64_t>(const Scenario&)> rule) {
    derive_text(key, source, basis, [count_in = std::move(rule)](const Scenario& scenario) {
      const std::optional<int64_t> count = count_in(scenario);
      return count ? std::to_string(*count) : std::string();
    });
  }

  /// Scenario keys that an emitted file carries beside the framework's own settings. They replace its other claims.
  void add_remarks(const Value& keys);

  void append(const Claims& other);

  /// Records a setting that the emulated job lacks. `source.path` is its name. See Unmodelled for the rest.
  void leave_out(const Value& source, Difference difference, const std::string& does,
                 double most_share = kUnboundedShare);
};

/// The scenario keys in the `# shardlab:` comments of a script or a YAML file.
Value remarks_in(std::string_view text, const std::string& origin);

}  // namespace shardlab::import
