#include "model/tensor_names.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>

#include "core/errors.h"

namespace shardlab {

int64_t CheckpointTensor::rows() const {
  int64_t sum = 0;
  for (const Part& part : parts) sum += part.rows;
  return sum;
}

std::vector<int64_t> CheckpointTensor::shape() const {
  std::vector<int64_t> sizes = stored_shape;
  std::ranges::replace(sizes, 0, rows());
  if (!sizes.empty()) return sizes;
  if (stacked_experts > 0) sizes.push_back(stacked_experts);
  sizes.push_back(rows() / std::max<int64_t>(1, stacked_experts));
  if (cols > 0) sizes.insert(sizes.end() - (is_transposed ? 1 : 0), cols);
  return sizes;
}

std::vector<CheckpointTensor::Placement> CheckpointTensor::placements() const {
  const int64_t matrix_rows = rows() / std::max<int64_t>(1, stacked_experts);
  const int64_t width = std::max<int64_t>(1, cols);
  const int64_t row_stride = is_transposed ? 1 : width;
  std::vector<Placement> places;
  int64_t before = 0;
  for (const Part& part : parts) {
    const int64_t in_matrix = before % matrix_rows;
    places.push_back({(before - in_matrix) * width + in_matrix / groups * row_stride, part.rows / groups,
                      matrix_rows / groups * row_stride, row_stride, is_transposed ? matrix_rows : 1});
    before += part.rows;
  }
  return places;
}

std::string bare_name(std::string name) {
  for (std::size_t before = 0; before != name.size();) {
    before = name.size();
    for (const std::string_view wrapper : {"base_model.", "model.", "language_model.", "transformer."}) {
      if (name.starts_with(wrapper)) name.erase(0, wrapper.size());
    }
  }
  return name;
}

TensorNames::TensorNames(const Family& family) { change(family.entries("tensors")); }

TensorNames::TensorNames(const Family& family, const ModelShape& model) : TensorNames(family) {
  if (model.vision) change(tower_file(model.vision->family).at("tensors").entries());
}

void TensorNames::change(const std::vector<Value>& entries) {
  for (const Value& entry : entries) paths_[entry.key] = entry.text();
}

std::vector<TensorNames> TensorNames::all_of(const Family& family, const ModelShape& model) {
  std::vector<TensorNames> all = {TensorNames(family, model)};
  const auto add_layouts = [&](const Value& file) {
    const Value* layouts = file.find("also_stored_as");
    if (layouts == nullptr) return;
    for (const TensorNames& names : std::vector(all)) {
      for (const Value& changes : layouts->items()) all.emplace_back(names).change(changes.entries());
    }
  };
  add_layouts(family.file);
  if (model.vision) add_layouts(tower_file(model.vision->family));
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
  // Every family has a path for the gate beside the queries, though few models have one.
  const auto shares_it = [&](const auto& entry) { return entry.second == path_of(module) && entry.first != "q_gate"; };
  return std::ranges::count_if(paths_, shares_it) > 1;
}

class TensorNames::Lister {
 public:
  /// Where some weights are, in a checkpoint and among our parameters.
  struct Scope {
    std::string theirs;
    std::string ours;
    std::string keys;  ///< what starts their keys in a family's file
    int layer = -1;
    int depth = 0;  ///< of multi-token prediction, or of deepstack
  };

  Lister(const TensorNames& names, const Model& model) : names_(names), model_(model) {}

  std::vector<CheckpointTensor> list() && {
    add(end_weights_of(model_), {});
    const LayerStack& stack = model_.layers;
    for (int layer = 0; layer < stack.depth(); ++layer) {
      add(weights_of(stack.kinds[stack.kind_of_layer[layer]], stack.hidden),
          {fmt::format("{}.{}.", names_.path_of("layers"), layer), fmt::format("layers.{}.", layer), "", layer});
    }
    for (int depth = 0; depth < model_.mtp_layers; ++depth) {
      const std::string ours = fmt::format("mtp.{}.", depth);
      add(mtp_weights_of(model_), {"", ours, "mtp_", -1, depth});
      add(weights_of(model_.last_layer(), stack.hidden), {names_.path_of("mtp_layer") + ".", ours, "", -1, depth});
    }
    if (model_.tower) add_tower(*model_.tower);
    return std::move(tensors_);
  }

 private:
  void add_tower(const Tower& tower) {
    add(stem_weights_of(tower), {"", "vision.", "vision_"});
    const int64_t width = model_.layers.hidden;
    for (int layer = 0; layer < tower.layers.depth(); ++layer) {
      const LayerSpec& spec = tower.layers.kinds[tower.layers.kind_of_layer[layer]];
      const std::string ours = fmt::format("vision.layers.{}.", layer);
      add(weights_of(spec, tower.layers.hidden),
          {fmt::format("{}.{}.", names_.path_of("vision_layers"), layer), ours, "vision_"});
      if (spec.deepstack < 0) continue;
      add(projector_weights_of(tower, width, false),
          {names_.path_of("deepstack") + ".", ours + "projector.", "projector_", -1, spec.deepstack});
    }
    add(projector_weights_of(tower, width, tower.norms_before_merge),
        {names_.path_of("projector") + ".", "projector.", "projector_"});
  }

  /// By expert, which is the order of a stack of them.
  void add(const std::vector<WeightShape>& weights, const Scope& scope) {
    const int64_t experts = std::ranges::max(weights, {}, &WeightShape::experts).experts;
    for (int64_t expert = 0; expert < std::max<int64_t>(1, experts); ++expert) {
      for (const WeightShape& weight : weights) {
        if (expert == 0 || expert < weight.experts) add(weight, expert, scope);
      }
    }
  }

  void add(const WeightShape& weight, int64_t expert, const Scope& scope) {
    const bool is_of_experts = weight.experts > 0;
    const std::string path = names_.path_of(scope.keys + (is_of_experts ? "expert_" : "") + weight.name);
    ensure(!path.empty(), "the family's file names no tensor for {}{}", scope.ours, weight.name);
    const bool is_stack = is_of_experts && path.find("{expert}") == std::string::npos;
    std::string theirs = scope.theirs + path;
    boost::replace_first(theirs, "{expert}", std::to_string(expert));
    boost::replace_first(theirs, "{depth}", std::to_string(scope.depth));
    boost::replace_first(theirs, "{layer}", std::to_string(model_.layers.depth() + scope.depth));
    const std::string ours = scope.ours + (is_of_experts ? fmt::format("experts.{}.", expert) : "") + weight.name;
    const bool alternates = is_stack && names_.is_on("experts_interleaved") && weight.name != "down";
    const auto add_part = [&](const std::string& name, const char* suffix, int64_t cols) {
      const auto [place, is_new] = places_.try_emplace(name, tensors_.size());
      if (is_new) {
        const bool is_transposed =
            is_stack ? names_.is_on("experts_transposed") : names_.transposes() && scope.layer >= 0;
        tensors_.push_back({name,
                            {},
                            cols,
                            scope.layer,
                            is_of_experts,
                            is_transposed && cols > 0,
                            is_stack ? weight.experts : 0,
                            alternates ? weight.rows : weight.groups,
                            cols > 0 ? weight.stored_shape : std::vector<int64_t>()});
      }
      tensors_[place->second].parts.push_back({ours + suffix, weight.name, weight.rows, weight.adapter});
    };
    add_part(is_stack || weight.is_bare ? theirs : theirs + ".weight", ".weight", weight.cols);
    if (weight.has_bias) add_part(theirs + (is_stack ? "_bias" : ".bias"), ".bias", 0);
  }

  const TensorNames& names_;
  const Model& model_;
  std::vector<CheckpointTensor> tensors_;
  std::map<std::string, std::size_t> places_;
};

std::vector<CheckpointTensor> TensorNames::tensors_of(const Model& model) const { return Lister(*this, model).list(); }

}  // namespace shardlab
