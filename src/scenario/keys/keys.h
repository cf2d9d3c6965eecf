// The table of scenario keys. It drives the parser, --set, the JSON Schema and the reference in
// docs/reference/scenario.md.
#pragma once

#include <functional>

#include "scenario/keys/settings.h"
#include "scenario/scenario.h"

namespace shardlab {

inline constexpr int64_t kMaxSteps = 1'000'000'000;
inline constexpr const char* kDefaultCard = "ascend-910b3";

/// The values of a key that is a plain number, switch or name.
struct Domain {
  enum class Kind : std::uint8_t { integer, number, flag, choice };

  Kind kind = Kind::choice;
  Names names;
  double min = 0;
  double max = 0;
};

/// How a key's value gets into a scenario and out again.
struct Field {
  std::string values;  ///< what is valid, for the manual
  std::function<void(Scenario&, const Setting&)> set;
  std::function<std::string(const Scenario&)> show;  ///< empty where the key has no value
  bool round_trips = false;                          ///< `set` accepts what `show` gives for any valid scenario
  std::optional<Domain> domain;

  [[nodiscard]] Field within(Domain valid) && {
    domain = std::move(valid);
    return std::move(*this);
  }
};

/// A default that is not simply the struct's own.
struct Default {
  std::string text;
  std::function<void(Scenario&)> fill;  ///< may read the keys of earlier rows
};

/// When a key has a meaning. At other times it refuses any value but the struct's default.
struct Condition {
  std::string text;
  std::function<bool(const Scenario&)> holds;  ///< may read the keys of earlier rows
};

struct Key {
  KeyName path;
  Field field;
  std::string help;
  Default fallback;
  Condition only_with;
  /// Whether the default is worth naming in a report; always, if empty. An axis that is off is no assumption.
  std::function<bool(const Scenario&)> default_matters;

  [[nodiscard]] bool applies_to(const Scenario& scenario) const {
    return !only_with.holds || only_with.holds(scenario);
  }
  void set(Scenario& scenario, const Setting& setting) const;
  /// For the manual.
  [[nodiscard]] std::string default_text() const;
};

/// In the order in which they are applied.
const std::vector<Key>& scenario_keys();
const Key& key_at(KeyName path);

/// The table of keys as a JSON Schema, draft 7, for editors. It knows each key alone, and no rule between keys.
std::string scenario_json_schema();

}  // namespace shardlab
