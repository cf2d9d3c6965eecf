// What a framework keeps in memory beyond the arithmetic, as rules. docs/reference/frameworks.md describes their
// format.
#pragma once

#include <string>
#include <vector>

#include "core/dtype.h"

namespace shardlab {

struct Key;
struct Scenario;
struct Value;
enum class OpKind : std::uint8_t;

/// When a framework holds a tensor.
enum class Held { never, in_update, between_steps, always };

/// What only the compiler knows of a unit or a bucket. A set of them is a sum.
enum Fact : unsigned {
  trains_in_full = 1,
  fp32_hidden_state = 2,
  fp32_adapters = 4,
  under_ddp = 8,
  is_sharded = 16,
  is_replicated = 32,
  looped_experts = 64,
  in_reference = 128,
  upcast_weights = 256,
};

/// How many times a rule applies.
struct RuleCount {
  /// A fact, or a key that is on or has a value.
  struct Term {
    unsigned fact = 0;
    const Key* key = nullptr;
    std::string value;
  };

  int times = 1;
  const Key* times_key = nullptr;  ///< whose value stands for `times`
  int minus = 0;
  std::vector<Term> when;
  std::vector<Term> unless;

  [[nodiscard]] int value(const Scenario& scenario, unsigned facts) const;
};

enum class KeptAs { copy, fp32, mask, dropped, repeated_heads, rewritten, itself };

/// Beside an op of the forward pass.
struct ActivationRule {
  OpKind op{};
  std::vector<std::string> modules;  ///< empty for any
  bool is_output = false;
  std::size_t operand = 0;
  std::vector<KeptAs> forms;
  bool is_temporary = false;  ///< otherwise it is saved for the backward pass
  RuleCount count;
};

/// A copy of a bucket's gradients.
struct GradientRule {
  std::string name;
  bool is_slice = false;
  enum class Precision { model, gradients, fp32 } precision{};
  Held held = Held::always;
  RuleCount count;
};

struct KeepRules {
  std::vector<ActivationRule> activations;
  std::vector<GradientRule> gradients;

  /// Adds those of a list. Throws InputError.
  void read(const Value& list);
};

/// The fields `times`, `minus`, `when` and `unless` of a rule. Throws InputError.
RuleCount read_rule_count(const Value& rule);

/// Those that the keys of `profile.memory` turn on.
const KeepRules& standard_keep_rules();

}  // namespace shardlab
