#include "scenario/keys/part_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <map>

#include "model/tensor_names.h"
#include "scenario/keys/keys.h"

namespace shardlab {
namespace {

using Flag = bool ModelParts::*;
using Range = std::pair<int64_t, int64_t>;

Names target_names() {
  return {"q",    "k",       "v",     "out",     "gate",    "up",      "down",    "q_down",
          "q_up", "kv_down", "kv_up", "delta_q", "delta_z", "delta_b", "delta_a", "delta_out"};
}

Names in_order(const std::set<std::string>& targets) {
  Names names = target_names();
  std::erase_if(names, [&](const std::string& name) { return !targets.contains(name); });
  return names;
}

/// For each projection of the model's layers, the target that adapts it. Where no model is named yet, the usual ones.
std::map<std::string, std::string> targets_by_module(ModelShape model) {
  model.layers = std::max<int64_t>(1, model.layers);
  model.vision.reset();
  std::map<std::string, std::string> targets;
  for (const LayerSpec& layer : model_of(model).layers.kinds) {
    for (const WeightShape& weight : weights_of(layer, model.hidden)) {
      if (!weight.adapter.empty()) targets[weight.name] = weight.lora_target();
    }
  }
  return targets;
}

/// With modules that share an adapter made one, and without those that the model lacks, which peft passes over too.
std::set<std::string> as_adapters(const std::set<std::string>& named, const ModelShape& model, Names& notes) {
  const std::map<std::string, std::string> known = targets_by_module(model);
  std::set<std::string> targets;
  for (const std::string& name : named) {
    if (known.contains(name) || model.layers == 0 || name == "gate") {
      targets.insert(known.contains(name) ? known.at(name) : name);
    } else {
      notes.push_back(fmt::format("the model has no projection {}, so that target takes no adapter", name));
    }
  }
  return targets;
}

std::string word_of(const Value& item) { return boost::to_lower_copy(boost::trim_copy(item.text())); }

/// `model.embed_tokens` and `self_attn.q_proj` are known by their last word.
std::string module_of(const Value& item) {
  const std::string word = word_of(item);
  return word.substr(word.rfind('.') + 1);
}

/// Whether any family ends the path of one of our modules with this word.
bool spells(const std::string& word, const char* module) {
  return std::ranges::any_of(all_families(), [&](const Family* family) {
    return !word.empty() && TensorNames(*family).last_word_of(module) == word;
  });
}

/// Null for a name that is no part.
Flag part_called(const std::string& name) {
  using P = ModelParts;
  static const std::map<std::string, Flag> parts = {
      {"embedding", &P::embedding}, {"head", &P::head},           {"vision", &P::vision},
      {"vision_tower", &P::vision}, {"projector", &P::projector}, {"multi_modal_projector", &P::projector},
      {"merger", &P::projector},    {"mlp1", &P::projector}};
  if (parts.contains(name)) return parts.at(name);
  if (spells(name, "embed") || spells(name, "positions")) return &P::embedding;
  return spells(name, "head") ? &P::head : nullptr;
}

/// The targets that a module of Hugging Face's holds, by the model's own family or else by any. Where several modules
/// end in its last word, the whole path may tell them apart.
Names targets_in(const Value& item, const ModelShape& model, Names& notes) {
  std::vector<const Family*> families = all_families();
  families.insert(families.begin(), &family_of(model));
  for (const Family* family : families) {
    const TensorNames names(*family);
    Names by_word;
    Names by_path;
    for (const std::string& target : target_names()) {
      const auto is_named = [&](const std::string& module) {
        return !names.path_of(module).empty() && names.last_word_of(module) == module_of(item);
      };
      if (!is_named(target) && !is_named("expert_" + target)) continue;
      by_word.push_back(target);
      if (is_named(target) && word_of(item).ends_with(names.path_of(target))) by_path.push_back(target);
    }
    if (by_word.empty()) continue;
    Names found = by_path.empty() ? by_word : by_path;
    if (found.size() > 1 && names.is_stacked(found[0]) && targets_by_module(model)[found[1]] == found[1]) {
      notes.push_back(fmt::format("{} and {} each have an adapter, where peft gives {} one in all",
                                  fmt::join(found.begin(), found.end() - 1, ", "), found.back(), module_of(item)));
    }
    return found;
  }
  return {};
}

std::vector<Value> items_or_none(const Value& list, const char* separators) {
  return boost::iequals(list.scalar, "none") ? std::vector<Value>() : items_of(list, separators);
}

int64_t end_of_layers(int64_t layers) { return layers > 0 ? layers : kMaxLayers; }

/// "3" or "0-15", which `item` holds.
Range read_range(const Value& item, const std::string& text) {
  Names ends;
  boost::split(ends, boost::erase_all_copy(boost::replace_all_copy(text, "–", "-"), " "), boost::is_any_of("-"));
  const auto is_layer = [](const std::string& end) {
    return !end.empty() && end.size() < 10 && boost::all(end, boost::is_digit());
  };
  if (ends.size() > 2 || !std::ranges::all_of(ends, is_layer) || std::stoi(ends.front()) > std::stoi(ends.back())) {
    item.reject("expected the first and the last layer, counted from 0, as in `layers 0-15`");
  }
  return {std::stoi(ends.front()), std::stoi(ends.back()) + 1};
}

}  // namespace

std::set<std::string> all_targets(const ModelShape& model) {
  std::set<std::string> targets;
  for (const auto& [module, target] : targets_by_module(model)) targets.insert(target);
  return targets;
}

std::set<std::string> read_targets(const Value& list, const ModelShape& model, Names& notes) {
  const Names ours = target_names();
  std::set<std::string> targets;
  for (const Value& item : items_of(list)) {
    const std::string path = word_of(item);
    const std::string name = module_of(item);
    if (boost::contains(path, "layers.") || boost::contains(path, "visual.") || boost::contains(path, "vision")) {
      item.reject("a target is a projection of every layer, such as q_proj; train.freeze leaves layers or a tower out");
    }
    if (name == "all" || name == "all-linear") {
      targets.merge(all_targets(model));
    } else if (std::ranges::count(ours, path) > 0 || name == "o") {
      targets.insert(name == "o" ? "out" : name);
    } else if (const Names held = targets_in(item, model, notes); !held.empty()) {
      targets.insert(held.begin(), held.end());
    } else if (part_called(name) != nullptr) {
      item.reject("only a layer's projections take adapters; train.lora.also_train trains this part in full");
    } else {
      item.reject(fmt::format("{}expected all, {}, or Hugging Face's names such as q_proj", did_you_mean(name, ours),
                              boost::join(in_order(all_targets(model)), ", ")));
    }
  }
  targets = as_adapters(targets, model, notes);
  if (targets.empty())
    list.reject(
        fmt::format("expected all, or at least one target of {}", boost::join(in_order(all_targets(model)), ", ")));
  return targets;
}

std::string show_targets(const std::set<std::string>& targets, const ModelShape& model) {
  if (targets == all_targets(model)) return "all";
  return "[" + boost::join(in_order(targets), ", ") + "]";
}

ModelParts read_parts(const Value& list, int64_t layers) {
  const Names names = {"embedding", "head", "layers", "layers A-B", "language", "vision", "projector"};
  ModelParts parts;
  std::vector<Range> ranges;
  for (const Value& item : list.kind == Value::Kind::map ? std::vector{list} : items_or_none(list, ",")) {
    if (item.kind == Value::Kind::map) {  // as YAML reads `layers: 0-15`
      item.allow_only({"layers"});
      ranges.push_back(read_range(item, item.at("layers").text()));
      continue;
    }
    const std::string word = word_of(item);
    if (word == "layers" || word == "language") {
      ranges.emplace_back(0, end_of_layers(layers));
      if (word == "language") parts.embedding = parts.head = true;
    } else if (word.starts_with("layer")) {
      ranges.push_back(read_range(item, word.substr(word.starts_with("layers") ? 6 : 5)));
    } else if (const Flag part = part_called(module_of(item))) {
      parts.*part = true;
    } else {
      item.reject(fmt::format("{}expected {}", did_you_mean(word, names), one_of(names)));
    }
  }
  std::ranges::sort(ranges);
  if (!ranges.empty()) std::tie(parts.first_layer, parts.end_layer) = ranges.front();
  for (const auto& [first, end] : ranges) {
    if (first > parts.end_layer) {
      list.reject(fmt::format("the frozen layers must be one run, and these leave out layer {}", parts.end_layer));
    }
    parts.end_layer = std::max(parts.end_layer, end);
  }
  return parts;
}

ModelParts read_whole_parts(const Value& list) {
  const Names names = {"embedding", "head", "projector"};
  ModelParts parts;
  for (const Value& item : items_or_none(list, ", ")) {
    const std::string name = module_of(item);
    // The head includes the final norm.
    const Flag part = spells(name, "final_norm") ? &ModelParts::head : part_called(name);
    if (part == nullptr || part == &ModelParts::vision) {
      item.reject(
          fmt::format("{}only the {} can train in full beside adapters", did_you_mean(name, names), one_of(names)));
    }
    parts.*part = true;
  }
  return parts;
}

std::string show_parts(const ModelParts& parts, int64_t layers) {
  Names names;
  if (parts.embedding) names.emplace_back("embedding");
  if (parts.first_layer == 0 && parts.end_layer == end_of_layers(layers)) {
    names.emplace_back("layers");
  } else if (parts.end_layer > parts.first_layer) {
    names.push_back(fmt::format("layers {}-{}", parts.first_layer, parts.end_layer - 1));
  }
  if (parts.head) names.emplace_back("head");
  if (parts.vision) names.emplace_back("vision");
  if (parts.projector) names.emplace_back("projector");
  return "[" + boost::join(names, ", ") + "]";
}

}  // namespace shardlab
