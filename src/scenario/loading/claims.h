// What a file says about the keys of a scenario. Every reader gives claims, and merge.h settles them.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <map>
#include <optional>

#include "scenario/keys/settings.h"
#include "scenario/scenario.h"

namespace shardlab {

/// A default is what the framework does when the file is silent. It gives way to another file's written value.
enum class Basis { written, by_default };

struct Claim {
  KeyName key;
  Setting setting;  ///< with its place in the file, which a refusal names
  Basis basis = Basis::written;
  /// For a value that follows from other keys, such as a batch from the count of cards. Empty text claims nothing.
  std::function<std::string(const Scenario&)> derive;
  bool follows_plan = false;  ///< it is derived again whenever a search, a remedy or a recovery changes the plan
  std::string if_idle;        ///< a note, for where it derives nothing
};

/// Completes a setting that is left out, once the scenario is known. False if it then makes no difference.
using Sizing = std::function<bool(const Scenario&, Unmodelled&)>;

struct Claims {
  std::vector<Claim> claims;
  Names notes;
  std::vector<Unmodelled> unmodelled;
  std::set<std::string> switches;         ///< see Scenario
  std::map<std::string, Sizing> sizings;  ///< by the setting

  /// `source` as a list of these numbers, in the same place.
  static Value with_numbers(const Value& source, const std::vector<double>& numbers);

  /// `source` with another value, in the same place.
  template <typename T>
  static Value with_text(Value source, const T& text) {
    source.kind = Value::Kind::scalar;
    source.scalar = fmt::format("{}", text);
    source.children.clear();
    return source;
  }

  void add(KeyName key, const Value& value, Basis basis = Basis::written) {
    claims.push_back({key, {value, Layer::imported_file}, basis});
  }

  template <typename T>
  void add(KeyName key, const Value& source, const T& text, Basis basis = Basis::written) {
    add(key, with_text(source, text), basis);
  }

  void derive_text(KeyName key, const Value& source, Basis basis, decltype(Claim::derive) rule) {
    claims.push_back({key, {source, Layer::imported_file}, basis, std::move(rule)});
  }

  /// Claims a default that the framework chooses by the plan.
  void follow_plan(KeyName key, const Value& source, decltype(Claim::derive) rule) {
    claims.push_back({key, {source, Layer::imported_file}, Basis::by_default, std::move(rule), true});
  }

  void derive(KeyName key, const Value& source, Basis basis,
              std::function<std::optional<int64_t>(const Scenario&)> rule) {
    derive_text(key, source, basis, [count_in = std::move(rule)](const Scenario& scenario) {
      const std::optional<int64_t> count = count_in(scenario);
      return count ? std::to_string(*count) : std::string();
    });
  }

  /// The first claim to the key, or null.
  [[nodiscard]] const Claim* find(KeyName key) const;
  void withdraw(KeyName key);

  /// Scenario keys that an emitted file carries beside the framework's own settings. They replace its other claims.
  void add_remarks(const Value& keys);

  void append(const Claims& other);

  /// Records a setting that the emulated job lacks. `source.path` is its name. See Unmodelled for the rest.
  void leave_out(const Value& source, Difference difference, const std::string& does,
                 double most_share = kUnboundedShare);
  /// Likewise, where the scenario bounds the difference in memory. With a bound of 0 bytes nothing is recorded.
  void leave_out_at_most(const Value& source, Difference difference, const std::string& does,
                         std::function<int64_t(const Scenario&)> most_bytes);
  /// Likewise, for a setting that matters only once the samples have lengths of their own.
  void leave_out_if_ragged(const Value& source, Difference difference, const std::string& does,
                           double most_share = kUnboundedShare);
  /// Changes a key of the model that `model.from` names, where `add` would only check it.
  void change_model(KeyName key, const Value& value) { claims.push_back({key, {value, Layer::scenario_file}}); }
};

}  // namespace shardlab
