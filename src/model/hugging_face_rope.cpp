// Older files have rope_theta and rope_scaling. Newer ones have both in rope_parameters, perhaps by type of layer.
#include "model/hugging_face_rope.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>

#include "core/lists.h"
#include "model/family.h"

namespace shardlab {
namespace {

const Value* type_of(const Value& rope) { return rope.find(rope.find("rope_type") != nullptr ? "rope_type" : "type"); }

class RopeReader {
 public:
  RopeReader(const Value& config, const Value& rules, TranslatedConfig& result)
      : config_(config), rules_(rules), result_(result) {}

  void read() {
    const Value* rope = config_.find(config_.find("rope_scaling") != nullptr ? "rope_scaling" : "rope_parameters");
    if (rope == nullptr && rules_.find("required") != nullptr) rope = &config_.at("rope_parameters");
    if (const Value* own = rules_.find("window_theta")) rope = read_window_rope(ConfigRow(*own), rope);
    for (const Value* holder : {rope, &config_}) {
      if (holder == nullptr) continue;
      if (const Value* theta = holder->find("rope_theta")) result_.put("rope_theta", *theta);
      const Value* part = holder->find("partial_rotary_factor");
      if (part == nullptr || (rules_.find("fraction") == nullptr && part->number(0, 1) == 1)) continue;
      if (rules_.find("fraction") == nullptr) part->reject("only 1 is modelled");
      result_.put("rope_fraction", *part);
    }
    if (const Value* key = rules_.find("width"); key != nullptr && config_.find(key->text()) != nullptr) {
      assume("rope_fraction", config_.at(key->text()).number(1, 1e6) / result_.keys.at("head_dim").number(1, 1e6));
    }
    for (const std::string key : {"theta", "fraction"}) {
      if (const Value* usual = rules_.find(key)) result_.assume(config_, "rope_" + key, usual->text());
    }
    if (rope != nullptr) read_scaling(*rope);
  }

 private:
  void assume(const std::string& key, double value) { result_.assume(config_, key, fmt::format("{}", value)); }

  /// Returns the settings of the other layers.
  const Value* read_window_rope(const ConfigRow& older, const Value* rope) {
    if (const Value* own = rope == nullptr ? nullptr : rope->find("sliding_attention")) {
      require_one_of(type_of(*own), {"default"});
      if (const Value* theta = own->find("rope_theta")) result_.put("window_rope_theta", *theta);
      rope = rope->find("full_attention");
    }
    if (const Value* theta = config_.find(older.keys.front())) result_.put("window_rope_theta", *theta);
    result_.assume(config_, "window_rope_theta", older.fallback->text());
    return rope;
  }

  void take(const Value& rope, const Names& keys, bool are_required) {
    for (const std::string& key : keys) {
      if (are_required || rope.find(key) != nullptr) result_.put("rope_scaling." + key, rope.at(key));
    }
  }

  void read_scaling(const Value& rope) {
    const Value* written = type_of(rope);
    require_one_of(written, mapped(rules_.at("types").items(), &Value::text));
    const std::string type = written == nullptr ? "default" : boost::to_lower_copy(written->text());
    // On text, the three axes of Qwen's RoPE agree.
    if (type == "default") {
      return rope.allow_only(
          {"rope_type", "type", "rope_theta", "partial_rotary_factor", "mrope_section", "mrope_interleaved"});
    }
    if (type == "dynamic") return result_.notes.push_back(dynamic_rope_note(rope));
    if (type != "llama3") result_.put("rope_scaling.type", *written);
    if (type == "linear") return take(rope, {"factor"}, true);
    constexpr const char* kOriginal = "original_max_position_embeddings";
    const Value* original = config_.find(kOriginal) != nullptr ? config_.find(kOriginal) : rope.find(kOriginal);
    if (original == nullptr) original = type == "llama3" ? &rope.at(kOriginal) : &config_.at("max_position_embeddings");
    result_.put("rope_scaling.original_positions", *original);
    if (type == "llama3") return take(rope, {"factor", "low_freq_factor", "high_freq_factor"}, true);
    take(rope, {"factor", "attention_factor"}, false);
    if (rope.find("factor") == nullptr) {
      assume("rope_scaling.factor",
             std::max(1.0, config_.at("max_position_embeddings").number(1, 1e12) / original->number(1, 1e12)));
    }
    if (type == "longrope") return take(rope, {"short_factor", "long_factor"}, true);
    take(rope, {"beta_fast", "beta_slow", "truncate", "mscale", "mscale_all_dim"}, false);
  }

  const Value& config_;
  const Value& rules_;
  TranslatedConfig& result_;
};

}  // namespace

void read_rope(const Value& config, const Value& rules, TranslatedConfig& result) {
  RopeReader(config, rules, result).read();
}

std::string dynamic_rope_note(const Value& rope) {
  return fmt::format("RoPE is not stretched past max_position_embeddings, though {} asks for that",
                     printable(rope.origin));
}

}  // namespace shardlab
