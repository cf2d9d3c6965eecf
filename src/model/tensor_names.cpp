#include "model/tensor_names.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "core/errors.h"

namespace shardlab {

int64_t CheckpointTensor::rows() const {
  int64_t sum = 0;
  for (const Part& part : parts) sum += part.rows;
  return sum;
}

std::vector<int64_t> CheckpointTensor::shape() const {
  if (cols == 0) return {rows()};
  if (stacked_experts > 0) return {stacked_experts, rows() / stacked_experts, cols};
  return is_transposed ? std::vector{cols, rows()} : std::vector{rows(), cols};
}

TensorNames::TensorNames(const Family& family) {
  for (const Value& entry : family.entries("tensors")) paths_[entry.key] = entry.text();
}

std::vector<TensorNames> TensorNames::all_of(const Family& family) {
  std::vector<TensorNames> all = {TensorNames(family)};
  for (const Value& changes : family.entries("also_stored_as")) {
    all.emplace_back(family);
    for (const Value& entry : changes.entries()) all.back().paths_[entry.key] = entry.text();
  }
  return all;
}

std::string TensorNames::path_of(const std::string& module) const {
  return paths_.contains(module) ? paths_.at(module) : "";
}

std::string TensorNames::last_word_of(const std::string& module) const {
  const std::string path = path_of(module);
  return path.substr(path.rfind('.') + 1);
}

bool TensorNames::is_stacked(const std::string& module) const {
  return std::ranges::count_if(paths_, [&](const auto& entry) { return entry.second == path_of(module); }) > 1;
}

std::string TensorNames::unwrapped(const std::string& name) const {
  const std::string prefix = path_of("wrapper") + ".";
  return name.starts_with(prefix) ? name.substr(prefix.size()) : name;
}

void TensorNames::add(const WeightShape& weight, int layer, int64_t expert, std::vector<CheckpointTensor>& tensors,
                      std::map<std::string, std::size_t>& places) const {
  const bool is_of_experts = weight.experts > 0;
  std::string theirs = path_of((is_of_experts ? "expert_" : "") + weight.name);
  ensure(!theirs.empty(), "the family's file names no tensor for {}", weight.name);
  const bool stacks_experts = is_of_experts && theirs.find("{expert}") == std::string::npos;
  boost::replace_first(theirs, "{expert}", std::to_string(expert));
  std::string ours = is_of_experts ? fmt::format("experts.{}.{}", expert, weight.name) : weight.name;
  if (layer >= 0) {
    theirs = fmt::format("{}.{}.{}", path_of("layers"), layer, theirs);
    ours = fmt::format("layers.{}.{}", layer, ours);
  }
  const auto add_part = [&](const std::string& name, const char* suffix, int64_t cols) {
    const auto [place, is_new] = places.try_emplace(name, tensors.size());
    if (is_new) {
      tensors.push_back({name,
                         {},
                         cols,
                         layer,
                         is_of_experts,
                         transposes() && layer >= 0 && cols > 0,
                         stacks_experts ? weight.experts : 0});
    }
    tensors[place->second].parts.push_back({ours + suffix, weight.name, weight.rows});
  };
  // A stack of experts is a bare parameter, and not a module with a weight.
  add_part(stacks_experts ? theirs : theirs + ".weight", ".weight", weight.cols);
  if (weight.has_bias) add_part(theirs + ".bias", ".bias", 0);
}

std::vector<CheckpointTensor> TensorNames::tensors_of(const Model& model) const {
  std::vector<CheckpointTensor> tensors;
  std::map<std::string, std::size_t> places;
  for (const WeightShape& weight : end_weights_of(model)) add(weight, -1, 0, tensors, places);
  const LayerStack& stack = model.layers;
  for (int layer = 0; layer < stack.depth(); ++layer) {
    const std::vector<WeightShape> weights = weights_of(stack.kinds[stack.kind_of_layer[layer]], stack.hidden);
    const int64_t experts = std::ranges::max(weights, {}, &WeightShape::experts).experts;
    for (int64_t expert = 0; expert < std::max<int64_t>(1, experts); ++expert) {
      for (const WeightShape& weight : weights) {
        if (expert == 0 || expert < weight.experts) add(weight, layer, expert, tensors, places);
      }
    }
  }
  return tensors;
}

}  // namespace shardlab
