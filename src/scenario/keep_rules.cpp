#include "scenario/keep_rules.h"

#include <algorithm>
#include <locale>

#include "core/errors.h"
#include "core/shipped.h"
#include "program/op_kind.h"
#include "scenario/keys/keys.h"

namespace shardlab {
namespace {

constexpr int kMostTimes = 16;

std::vector<Value> items_at(const Value& rule, const char* name) {
  return rule.find(name) == nullptr ? std::vector<Value>() : one_or_many(rule.at(name));
}

/// A key of `profile.memory` may go by its last word.
const Key& key_called(const Value& where, const std::string& name) {
  for (const Key& key : scenario_keys()) {
    if (std::string_view(key.path) == name || std::string_view(key.path) == "profile.memory." + name) return key;
  }
  where.reject(
      fmt::format("{} is neither a scenario key nor a fact that docs/reference/frameworks.md lists", printable(name)));
}

RuleCount::Term read_term(const Value& term) {
  const Names facts = {"trains",     "fp32_hidden_state", "fp32_adapters", "ddp",   "sharded",
                       "replicated", "looped_experts",    "reference",     "upcast"};
  const std::string& text = term.text();
  if (std::ranges::count(facts, text) > 0) return {.fact = 1U << term.choice(facts)};
  const std::size_t equals = text.find('=');
  const Key& key = key_called(term, text.substr(0, equals));
  const std::string value = equals == std::string::npos ? "" : text.substr(equals + 1);
  const Names choices = key.field.domain ? key.field.domain->names : Names();
  if (!choices.empty() && std::ranges::count(choices, value) == 0) {
    term.reject(fmt::format("expected {}= and then {}", key.path, one_of(choices)));
  }
  return {.key = &key, .value = value};
}

ActivationRule read_activation_rule(const Value& entry) {
  entry.allow_only({"op", "in", "tensor", "as", "until", "times", "minus", "when", "unless", "source"});
  Names kinds;
  for (const OpInfo& info : kOpTable) kinds.emplace_back(info.name);
  ActivationRule rule{.op = static_cast<OpKind>(entry.at("op").choice(kinds)), .count = read_rule_count(entry)};
  if (!has_flag(rule.op, kForward)) entry.at("op").reject("expected an op that computes in the forward pass");
  for (const Value& module : items_at(entry, "in")) rule.modules.push_back(module.text());

  const Signature signature = signature_of(rule.op);
  Names operands;
  for (const int list : {0, 1}) {
    for (const Operand& operand : signature[list]) operands.emplace_back(operand.name);
  }
  rule.operand = entry.at("tensor").choice(operands);
  rule.is_output = rule.operand >= signature[0].size();
  if (rule.is_output) rule.operand -= signature[0].size();

  for (const Value& form : one_or_many(entry.at("as"))) {
    rule.forms.push_back(
        static_cast<KeptAs>(form.choice({"copy", "fp32", "mask", "dropped", "repeated_heads", "rewritten", "itself"})));
  }
  if (rule.forms.empty()) entry.at("as").reject("expected at least one form, such as copy");
  if (std::ranges::count(rule.forms, KeptAs::itself) > 0 && (rule.is_output || rule.forms.size() > 1)) {
    entry.at("as").reject("`itself` stands alone, and keeps an input; name the op that reads this tensor");
  }
  rule.is_temporary = entry.at("until").choice({"backward", "op"}) == 1;
  return rule;
}

GradientRule read_gradient_rule(const Value& entry) {
  entry.allow_only({"name", "tensor", "dtype", "until", "times", "minus", "when", "unless", "source"});
  return {entry.at("name").text(), entry.at("tensor").choice({"gradients", "gradient_slice"}) == 1,
          static_cast<GradientRule::Precision>(entry.at("dtype").choice({"model", "gradients", "fp32"})),
          static_cast<Held>(1 + entry.at("until").choice({"update_ends", "next_step", "always"})),
          read_rule_count(entry)};
}

}  // namespace

RuleCount read_rule_count(const Value& rule) {
  RuleCount count;
  if (const Value* times = rule.find("times"); times != nullptr && std::isalpha(times->text()[0], std::locale())) {
    count.times_key = &key_called(*times, times->text());
    const std::optional<Domain>& domain = count.times_key->field.domain;
    if (!domain || domain->kind != Domain::Kind::integer || domain->max > kMostTimes) {
      times->reject("expected a number, or a key that counts copies, such as hidden_copies");
    }
  } else if (times != nullptr) {
    count.times = static_cast<int>(times->integer(0, kMostTimes));
  }
  if (const Value* minus = rule.find("minus")) count.minus = static_cast<int>(minus->integer(0, kMostTimes));
  for (const Value& term : items_at(rule, "when")) count.when.push_back(read_term(term));
  for (const Value& term : items_at(rule, "unless")) count.unless.push_back(read_term(term));
  return count;
}

int RuleCount::value(const Scenario& scenario, unsigned facts) const {
  const auto holds = [&](const Term& term) {
    if (term.key == nullptr) return (facts & term.fact) != 0;
    const std::string shown = term.key->field.show(scenario);
    return term.value.empty() ? !shown.empty() && shown != "false" && shown != "0" : shown == term.value;
  };
  if (!std::ranges::all_of(when, holds) || std::ranges::any_of(unless, holds)) return 0;
  return std::max(0, (times_key == nullptr ? times : std::stoi("0" + times_key->field.show(scenario))) - minus);
}

void KeepRules::read(const Value& list) {
  for (const Value& entry : list.items()) {
    if (entry.at("source").text().empty()) entry.reject("expected a source, or `source: assumed`");
    if (entry.find("op") != nullptr) {
      activations.push_back(read_activation_rule(entry));
    } else {
      gradients.push_back(read_gradient_rule(entry));
    }
  }
}

const KeepRules& standard_keep_rules() {
  static const KeepRules rules = [] {
    const ShippedFile file = *find_shipped("rules", "keeps");
    KeepRules read;
    read.read(parse_document(file.text, std::string(file.path)).at("keeps"));
    return read;
  }();
  return rules;
}

}  // namespace shardlab
