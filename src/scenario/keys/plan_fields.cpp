#include "scenario/keys/plan_fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>

namespace shardlab::fields {
namespace {

/// In the order of `Axis`.
Names axis_names() { return {"tp", "cp", "dp", "pp"}; }
Names offload_names() { return {"optimizer", "weights", "activations"}; }
constexpr std::array kOffloads = {&Offload::optimizer, &Offload::weights, &Offload::activations};

template <typename Items>
std::string as_list(const Items& items) {
  return fmt::format("[{}]", fmt::join(items, ", "));
}

void set_stage_layers(Scenario& scenario, const Setting& setting) {
  scenario.plan.stage_layers.clear();
  for (const Value& item : items_of(setting)) {
    scenario.plan.stage_layers.push_back(static_cast<int>(item.integer(1, kMaxLayers)));
  }
}

void set_offload(Scenario& scenario, const Setting& setting) {
  scenario.plan.offload = {};
  if (boost::iequals(setting.scalar, "none")) return;
  for (const Value& item : items_of(setting)) scenario.plan.offload.*kOffloads.at(item.choice(offload_names())) = true;
}

std::string show_offload(const Scenario& scenario) {
  Names names;
  for (std::size_t i = 0; i < kOffloads.size(); ++i) {
    if (scenario.plan.offload.*kOffloads.at(i)) names.push_back(offload_names()[i]);
  }
  return as_list(names);
}

// Megatron writes an order with hyphens: tp-cp-dp-pp.
void set_order(Scenario& scenario, const Setting& setting) {
  std::vector<Axis> axes;
  const auto has = [&](Axis axis) { return std::find(axes.begin(), axes.end(), axis) != axes.end(); };
  for (const Value& item : items_of(setting, ", -")) {
    if (boost::iequals(item.scalar, "ep")) item.reject("expert groups are carved out of cp and dp; leave ep out");
    const auto axis = static_cast<Axis>(item.choice(axis_names()));
    if (has(axis)) item.reject("this axis is listed twice; keep one");
    axes.push_back(axis);
  }
  for (const Axis axis : kTensorFirst) {
    if (!has(axis)) axes.push_back(axis);
  }
  std::copy(axes.begin(), axes.end(), scenario.plan.order.begin());
}

std::string show_order(const Scenario& scenario) {
  Names names;
  for (const Axis axis : scenario.plan.order) names.push_back(axis_names()[static_cast<std::size_t>(axis)]);
  return as_list(names);
}

}  // namespace

std::vector<Value> items_of(const Value& value, const char* separators) {
  if (value.kind != Value::Kind::scalar) return value.items();
  Names words;
  boost::split(words, value.text(), boost::is_any_of(separators), boost::token_compress_on);
  std::erase(words, "");
  if (words.empty()) value.reject("expected a list, written as [a, b]");
  std::vector<Value> items(words.size(), value);
  for (std::size_t i = 0; i < words.size(); ++i) items[i].scalar = words[i];
  return items;
}

Field stage_layers() {
  return {"a count for each stage, or for each chunk in the model's order", set_stage_layers,
          [](const Scenario& scenario) {
            return scenario.plan.stage_layers.empty() ? "" : as_list(scenario.plan.stage_layers);
          }};
}

Field offload() { return {"any of " + boost::join(offload_names(), ", "), set_offload, show_offload}; }

Field order() { return {"a list of " + boost::join(axis_names(), ", "), set_order, show_order}; }

Field algorithm() {
  Names names = {"auto"};
  for (const Algorithm algorithm : kAlgorithms) names.emplace_back(name_of(algorithm));
  const auto set = [=](Scenario& scenario, const Setting& setting) {
    const std::size_t index = setting.choice(names);
    scenario.cluster.algorithm = index == 0 ? std::nullopt : std::optional(kAlgorithms.at(index - 1));
  };
  return {boost::join(names, ", "), set, [](const Scenario& scenario) {
            return std::string(scenario.cluster.algorithm ? name_of(*scenario.cluster.algorithm) : "auto");
          }};
}

}  // namespace shardlab::fields
