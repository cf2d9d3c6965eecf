// Reads and writes the options of rotary positions. MindSpeed's are in core/models/common/embeddings/.
#include <boost/algorithm/string.hpp>
#include <cmath>

#include <fmt/format.h>
#include "frameworks/megatron/table.h"

namespace shardlab::frameworks {
namespace {

constexpr std::string_view kStretchedFrom = "rope-scaling-original-max-position-embeddings";

void read_llama3(MegatronJob& job, bool is_mindspeeds) {
  job.take("model.rope_scaling.factor", {"rope-scaling-factor"}, "8");
  job.take("model.rope_scaling.low_freq_factor", {"low-freq-factor"}, "1");
  job.take("model.rope_scaling.high_freq_factor", {"high-freq-factor"}, "4");
  // Megatron fixes this. Its own --original-max-position-embeddings, which every log lists, is for YaRN.
  if (!is_mindspeeds) return job.imply("model.rope_scaling.original_positions", "use-rope-scaling", 8192, false);
  job.take("model.rope_scaling.original_positions", {"original-max-position-embeddings"}, "8192");
}

/// A scenario takes the two gains as a pair, as transformers does. The frameworks' defaults are the same as no pair.
void read_yarn_gains(MegatronJob& job, std::string_view own, std::string_view all) {
  if (job.number({all}, 0) > 0) {
    job.take("model.rope_scaling.mscale", {own}, "1");
    job.take("model.rope_scaling.mscale_all_dim", {all});
  } else if (job.number({own}, 1) != 1) {
    job.leave_out(own, Difference::other_values, fmt::format("is taken as 1 without --{}", all));
  }
}

/// MindSpeed works the factor out from the positions, except under latent attention.
void read_stretch(MegatronJob& job, const Value& type, bool is_given) {
  const auto original = job.known({kStretchedFrom});
  if (!original) type.reject(fmt::format("this needs --{}", kStretchedFrom));
  job.claims.add("model.rope_scaling.type", type);
  job.claims.add("model.rope_scaling.original_positions", *original);
  if (is_given) return job.take("model.rope_scaling.factor", {"rope-scaling-factor"}, "8");
  const double factor = job.number({"max-position-embeddings"}, 1) / original->number(1, 1e12);
  job.imply("model.rope_scaling.factor", "max-position-embeddings", std::max(1.0, factor), false);
}

void read_longrope(MegatronJob& job, const Value& type) {
  read_stretch(job, type, false);
  for (const auto& [key, name] : {std::pair{"model.rope_scaling.short_factor"_key, "short-factor"},
                                  {"model.rope_scaling.long_factor"_key, "long-factor"}}) {
    const auto factors = job.known({name});
    if (!factors) type.reject(fmt::format("this needs --{}", name));
    job.claims.add(key, *factors, boost::join(listed_words(factors->scalar), ","));
  }
  const auto long_gain = job.known({"long-mscale"});
  const auto short_gain = job.known({"short-mscale"});
  if (!long_gain || !short_gain) return;
  job.claims.add("model.rope_scaling.attention_factor", *long_gain);
  if (is_same_value(long_gain->scalar, short_gain->scalar)) return;
  job.leave_out("short-mscale", Difference::other_values, "is taken to be --long-mscale");
}

bool read_mindspeed_scaling(MegatronJob& job, bool is_latent) {
  const std::string name = job.text_of("rope-scaling-type");
  if (!is_one_of(name, {"llama3", "yarn", "longrope"})) return false;
  const Value type = job.accept({"rope-scaling-type"}).value();
  if (name == "llama3") read_llama3(job, true);
  if (name == "longrope") read_longrope(job, type);
  if (name != "yarn") return true;
  read_stretch(job, type, is_latent);
  job.take("model.rope_scaling.beta_fast", {"beta-fast", "rope-scaling-beta-fast"});
  job.take("model.rope_scaling.beta_slow", {"beta-slow", "rope-scaling-beta-slow"});
  read_yarn_gains(job, "rope-scaling-mscale", "rope-scaling-mscale-all-dim");
  return true;
}

/// Megatron's latent attention has YaRN by default, and no options for its ramp.
bool read_megatron_yarn(MegatronJob& job, bool is_latent) {
  const bool is_asked = is_latent ? job.own_spec().empty() && job.text_of("rope-type", "yarn") == "yarn"
                                  : job.text_of("position-embedding-type") == "yarn";
  if (is_latent) job.accept({"rope-type"});
  if (!is_asked || job.number({"rotary-scaling-factor"}, 1) == 1) return false;
  job.imply("model.rope_scaling.type", "rotary-scaling-factor", "yarn", true);
  job.take("model.rope_scaling.factor", {"rotary-scaling-factor"});
  read_yarn_gains(job, "mscale", "mscale-all-dim");
  if (is_latent) {
    job.imply("model.rope_scaling.original_positions", "multi-latent-attention", kLatentYarnPositions, false);
    return true;
  }
  job.take("model.rope_scaling.original_positions", {"yarn-original-max-position-embeddings"}, "4096");
  job.take("model.rope_scaling.beta_fast", {"yarn-beta-fast"});
  job.take("model.rope_scaling.beta_slow", {"yarn-beta-slow"});
  constexpr std::string_view kUnrounded = "no-yarn-correction-range-round-to-int";
  if (job.has({kUnrounded})) job.imply("model.rope_scaling.truncate", kUnrounded, false, true);
  return true;
}

void read_rope_scaling(MegatronJob& job, bool is_latent) {
  if (read_mindspeed_scaling(job, is_latent) || read_megatron_yarn(job, is_latent)) return;
  if (job.has({"use-rope-scaling"})) return read_llama3(job, false);
  if (const auto factor = is_latent ? std::nullopt : job.accept({"rotary-seq-len-interpolation-factor"})) {
    job.claims.add("model.rope_scaling.type", *factor, "linear");
    job.claims.add("model.rope_scaling.factor", *factor);
  }
}

void read_rotary_channels(MegatronJob& job) {
  job.accept({"rotary-percent", "partial-rotary-factor"});
  const double mindspeeds = job.number({"partial-rotary-factor"}, 0);
  const double share = job.number({"rotary-percent"}, 1) * (mindspeeds > 0 ? mindspeeds : 1);
  if (share != 1)
    job.imply("model.rope_fraction", mindspeeds > 0 ? "partial-rotary-factor" : "rotary-percent", share, true);
  // A checkpoint's conversion may reorder the channels, so a config that pairs halves is no contradiction.
  for (const char* name : {"rotary-interleaved", "use-glm-rope"}) {
    if (job.accept_switch({name})) job.imply("model.rope_pairs", name, "neighbours", false);
  }
}

/// Megatron takes only a whole number.
void write_rotary_base(OptionWriter& w) {
  if (w.scenario.model.arch.has_rope && std::fmod(w.scenario.model.rope_theta, 1) == 0) w.put("model.rope_theta");
}

void write_rotary_channels(OptionWriter& w) {
  const ModelShape& model = w.scenario.model;
  if (model.latent) return;
  if (model.rope_fraction != 1) w.add("rotary-percent", model.rope_fraction);
  // Not every release of the fused kernel pairs neighbours.
  for (const char* name : {"rotary-interleaved", "no-rope-fusion"}) w.add_if(model.rope_pairs_neighbours, name);
}

void write_llama3(OptionWriter& w, const RopeScaling& rope) {
  w.add_if(!w.npu, "use-rope-scaling");
  w.add("rope-scaling-factor", rope.factor);
  if (!w.npu) return;
  w.add("rope-scaling-type", "llama3");
  w.add("low-freq-factor", rope.low_freq_factor);
  w.add("high-freq-factor", rope.high_freq_factor);
  w.add("original-max-position-embeddings", rope.original_positions);
}

void write_megatron_yarn(OptionWriter& w, const RopeScaling& rope) {
  w.add("rotary-scaling-factor", rope.factor);
  w.add("mscale", rope.mscale > 0 ? rope.mscale : 1);
  w.add("mscale-all-dim", rope.mscale_all_dim);
  if (w.scenario.model.latent) return;
  w.add("position-embedding-type", "yarn");
  w.add("yarn-original-max-position-embeddings", rope.original_positions);
  w.add("yarn-beta-fast", rope.beta_fast);
  w.add("yarn-beta-slow", rope.beta_slow);
  w.add_if(!rope.truncate, "no-yarn-correction-range-round-to-int");
}

void write_mindspeed_stretch(OptionWriter& w, const RopeScaling& rope) {
  const bool is_yarn = rope.type == RopeScalingType::yarn;
  w.add("rope-scaling-type", is_yarn ? "yarn" : "longrope");
  w.add(std::string(kStretchedFrom), rope.original_positions);
  if (const auto positions = stretched_positions(w.scenario.model)) w.add("max-position-embeddings", *positions);
  if (is_yarn) {
    w.add("rope-scaling-factor", rope.factor);
    w.add("beta-fast", rope.beta_fast);
    w.add("beta-slow", rope.beta_slow);
    w.add("rope-scaling-mscale", rope.mscale > 0 ? rope.mscale : 1);
    return w.add("rope-scaling-mscale-all-dim", rope.mscale_all_dim);
  }
  w.add("short-factor", fmt::format("{}", fmt::join(rope.short_factor, ",")));
  w.add("long-factor", fmt::format("{}", fmt::join(rope.long_factor, ",")));
  if (rope.attention_factor == 0) return;
  for (const char* name : {"short-mscale", "long-mscale"}) w.add(name, rope.attention_factor);
}

void write_rope_scaling(OptionWriter& w) {
  const auto& rope = w.scenario.model.rope_scaling;
  if (w.value_of("position-embedding-type") == "yarn") w.add("position-embedding-type", "rope");
  if (!rope) return;
  if (rope->type == RopeScalingType::llama3) return write_llama3(w, *rope);
  if (rope->type == RopeScalingType::linear) return w.add("rotary-seq-len-interpolation-factor", rope->factor);
  w.npu ? write_mindspeed_stretch(w, *rope) : write_megatron_yarn(w, *rope);
}

}  // namespace

void read_megatron_rope(MegatronJob& job) {
  const bool is_latent = job.claims.find("model.latent.kv_rank") != nullptr;
  if (!is_latent) read_rotary_channels(job);
  read_rope_scaling(job, is_latent);
}

GroupWriters rope_writers() {
  return {{"model.rope_theta"_key, write_rotary_base},
          {"model.rope_fraction"_key, write_rotary_channels},
          {"model.rope_scaling.factor"_key, write_rope_scaling}};
}

std::optional<int64_t> stretched_positions(const ModelShape& model) {
  const auto& rope = model.rope_scaling;
  const bool is_derived =
      rope && (rope->type == RopeScalingType::longrope || (rope->type == RopeScalingType::yarn && !model.latent));
  if (!is_derived) return std::nullopt;
  return std::llround(rope->factor * static_cast<double>(rope->original_positions));
}

}  // namespace shardlab::frameworks
