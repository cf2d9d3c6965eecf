// A new script for a scenario. Every word of it is an option's name or a number of ours, and the user's text appears
// only as JSON in a comment.
#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <cmath>

#include <boost/range/adaptor/reversed.hpp>
#include "core/errors.h"
#include "core/units.h"
#include "frameworks/formats.h"
#include "frameworks/job_format.h"
#include "frameworks/megatron/emit_check.h"
#include "frameworks/megatron/layer_patterns.h"
#include "io/text_file.h"
#include "scenario/keys/written.h"
#include "scenario/plan_layers.h"
#include "scenario/rules/launches.h"

namespace shardlab::frameworks {
namespace {

std::string exports(const Cluster& cluster, bool npu) {
  std::string lines = "export CUDA_DEVICE_MAX_CONNECTIONS=1\n";
  if (const std::string allocator = allocator_setting(cluster); !allocator.empty()) {
    lines += fmt::format("export PYTORCH_{}_ALLOC_CONF={}\n", npu ? "NPU" : "CUDA", allocator);
  }
  if (cluster.hccl_buffer_mib) lines += fmt::format("export HCCL_BUFFSIZE={}\n", *cluster.hccl_buffer_mib);
  if (cluster.p2p_hccl_buffer_mib) lines += fmt::format("export P2P_HCCL_BUFFSIZE={}\n", *cluster.p2p_hccl_buffer_mib);
  return lines;
}

/// The options that no key stands for, and that the framework needs to start.
void write_launch(OptionWriter& w, bool fine_tunes) {
  // Megatron divides by the interval, which has no default.
  w.add("eval-interval", w.scenario.train.steps);
  w.add("eval-iters", 0);
  if (!w.npu) return;
  w.add_if(true, "use-mcore-models");
  if (!w.writes("transformer-impl")) w.add("transformer-impl", mindspeed_layers(w.scenario.plan));
  w.add("ckpt-format", "torch");
  w.add_if(true, "no-masked-softmax-fusion");
  if (!fine_tunes) return;
  if (!w.writes("stage")) w.add("stage", "sft");
  w.add_if(true, "finetune");
  w.add_if(!w.scenario.train.has_pairs(), "is-instruction-dataset");
}

/// Writes the values that no key holds from `logged`, the options in a log of the job.
void write_logged_values(OptionWriter& w, const OptionValues& logged, Names& notes) {
  const Scenario& scenario = w.scenario;
  const FrameworkMemory& memory = scenario.framework.memory;
  const auto carry = [&](const std::string& name) {
    if (!logged.contains(name) || !is_plain_word(logged.at(name))) return false;
    std::erase_if(w.options, [&](const auto& option) { return option.first == name; });
    w.add(name, logged.at(name));
    return true;
  };
  for (const auto& [name, key, is_on, costs] : {std::tuple{"attention-dropout", "profile.memory.attention_dropout"_key,
                                                           memory.attention_dropout, !scenario.plan.flash},
                                                {"hidden-dropout", "profile.memory.hidden_dropout"_key,
                                                 memory.hidden_dropout, !scenario.model.arch.is_gated}}) {
    if (w.value_of(name) == "0" && is_on && (costs || scenario.gives(key))) {
      notes.push_back(
          fmt::format("--{} is 0, since the scenario gives no rate; the estimate leaves room for one", name));
    }
  }
  for (const char* name : {"min-lr", "lr-decay-iters", "lr-decay-style", "max-position-embeddings"}) {
    const bool is_outdated = scenario.stated.contains("train.seq") || scenario.stated.contains("train.lr_schedule");
    if (!is_outdated || std::string_view(name) == "min-lr") carry(name);
  }
  if (scenario.model.experts == 0) return;
  carry("moe-z-loss-coeff");
  if (scenario.train.balance_loss == 0) notes.emplace_back("it has no balance loss; train.balance_loss gives it one");
}

/// The settings of the user's files that the new script lacks.
void note_dropped_settings(const OptionWriter& w, const OptionValues& logged, Names& notes) {
  Names lost;
  for (const Unmodelled& each : w.scenario.unmodelled) {
    if (!w.writes(each.bare_name())) lost.push_back(printable(each.setting));
  }
  if (!lost.empty()) notes.push_back("it lacks these settings of your files: " + boost::join(lost, ", "));
  if (logged.empty()) return;
  Names switches;
  for (const std::string& name : option_list("megatron", "noted_from_logs").known) {
    if (logged.contains(name) && !w.writes(name)) switches.push_back(fmt::format("--{}", name));
  }
  notes.push_back(fmt::format(
      "a log does not tell given options from defaults, so those for data, checkpoints, logging and the like are left "
      "out{}; emit from the job's script to keep them all",
      switches.empty() ? "" : ", among them " + boost::join(switches, ", ")));
}

/// A later group may give an option another value.
void keep_last_of_each(std::vector<std::pair<std::string, std::string>>& options) {
  std::set<std::string> seen;
  std::vector<std::pair<std::string, std::string>> kept;
  for (const auto& option : boost::adaptors::reverse(options)) {
    if (seen.insert(option.first).second) kept.push_back(option);
  }
  options.assign(kept.rbegin(), kept.rend());
}

Emitted new_script(const Scenario& scenario, bool npu, const OptionValues& logged) {
  require_expressible(scenario, npu);
  const OptionValues none;
  OptionWriter writer{scenario, npu, none};
  for (const OptionGroup& group : option_groups()) write_group(group, writer);
  keep_last_of_each(writer.options);
  const bool fine_tunes = npu && (is_fine_tune(scenario) || logged.contains("is-instruction-dataset"));
  Names notes;
  write_logged_values(writer, logged, notes);
  write_launch(writer, fine_tunes);
  note_dropped_settings(writer, logged, notes);
  if (fine_tunes) notes.emplace_back("pass it --load for the pretrained weights, and the --prompt-type of your data");
  if (!npu && is_fine_tune(scenario)) notes.emplace_back("it trains on whole sequences, whatever train.lengths says");

  Names lines;
  for (const auto& [name, value] : writer.options) {
    const char* quote = mentions_any(value, {"|", "*"}) ? "'" : "";
    lines.push_back(value.empty() ? "--" + name : fmt::format("--{0} {1}{2}{1}", name, quote, value));
  }
  const Cluster& cluster = scenario.cluster;
  const std::string text = fmt::format(
      "#!/bin/bash\n"
      "# For {0}. Run it on each node, with the data and tokenizer options as its arguments.\n"
      "{1}\n{2}_PER_NODE={3}\nNNODES={4}\n\n"
      "torchrun --nproc_per_node \"${2}_PER_NODE\" --nnodes \"$NNODES\" --node_rank \"${{NODE_RANK:-0}}\" \\\n"
      "  --master_addr \"${{MASTER_ADDR:-localhost}}\" --master_port \"${{MASTER_PORT:-6000}}\" {5}_gpt.py \\\n"
      "  {6} \\\n  \"$@\"\n",
      npu ? "MindSpeed-LLM" : "Megatron-LM", exports(cluster, npu), npu ? "NPUS" : "GPUS",
      std::min(cluster.cards, cluster.cards_per_node), ceil_div(cluster.cards, cluster.cards_per_node),
      fine_tunes ? "posttrain" : "pretrain", boost::join(lines, " \\\n  "));
  ScriptEditor script(text, "--emit", {}, is_megatron);
  finish_script(script, scenario, npu ? Dialect::mindspeed : Dialect::megatron, Written::all);
  std::ranges::copy(script_notes(none, options_of(script.command())), std::back_inserter(notes));
  return {.text = script.bytes(), .notes = notes};
}

/// Refuses a Trainer job, whose file is `origin`, that a new script would train otherwise.
void require_same_training(const Scenario& scenario, bool npu, const std::string& origin) {
  if (!npu && is_fine_tune(scenario)) {
    refuse("{}: a new megatron script pre-trains, and this job is a fine-tune; emit it as mindspeed or llamafactory",
           origin);
  }
  if (!scenario.gives("train.steps")) {
    refuse("{}: it counts the run in epochs of data that is not read, and the script needs steps; pass --steps",
           origin);
  }
}

/// Whether a script's own options gave the key the value that it still has.
bool is_as_in_script(const Scenario& scenario, KeyName path) {
  const WrittenKey* written = find_written(scenario, path);
  const std::string now = json_of(key_at(path), scenario);
  return written == nullptr ? now.empty() : boost::contains(written->place, " --") && written->json == now;
}

/// Whether the empty layers that would even out the chunks upset MindSpeed's count of every so many layers.
bool shifts_layer_types(const Scenario& scenario) {
  const ModelShape& model = scenario.model;
  const std::vector<int> chunks = layers_by_chunk(scenario.plan, model.layers);
  const int64_t interval = interval_of(layers_of_type(model, model.type_of(0)));
  if (interval == 0 || interval > model.layers) return false;
  if (chunks_per_stage(scenario.plan) == 1 && std::ranges::min(chunks) > 0) return false;
  int64_t empty = 0;
  for (const int layers : chunks) {
    if (layers > 0 && empty % interval != 0) return true;
    empty += std::ranges::max(chunks) - layers;
  }
  return false;
}

}  // namespace

std::optional<std::string> megatron_fault(const Scenario& scenario, EmitFormat format) {
  const Plan& plan = scenario.plan;
  const ModelShape& model = scenario.model;
  const Cluster& cluster = scenario.cluster;
  const Train& train = scenario.train;
  const auto& lora = train.lora;
  const bool npu = format == EmitFormat::mindspeed;
  const bool is_data_last =
      plan.cp * plan.ep == 1 && is_ordered_as(scenario, {Axis::tensor, Axis::context, Axis::pipeline, Axis::data});
  const bool freezes = train.freeze.embedding || train.freeze.head || train.freeze.first_layer < train.freeze.end_layer;
  const auto keeps = [&](std::string_view name) { return npu && scenario.leaves_out(name); };
  const bool fuses_coc = npu && plan.overlap_tp && plan.tp > 1 && scenario.has_key_from("--coc-fused-kernel");
  auto lacking = first_broken({
      {plan.zero > 1 && !is_as_in_script(scenario, "plan.zero"), "ZeRO-2 or ZeRO-3"},
      {lora && !npu, "LoRA"},
      {plan.fuse_loss, "a loss that keeps no fp32 logits"},
      {npu && plan.offload.activations, "offload of all activations"},
      {npu && cluster.allocator == AllocatorKind::expandable && cluster.max_split_mib,
       "expandable segments with max_split_size_mb, at which torch_npu stops"},
      {freezes && !is_as_in_script(scenario, "train.freeze"), "frozen parts"},
      {lora && !adapts_whole_modules(scenario),
       "LoRA on only some of q, k and v, on only one of gate and up, or on a part of another joined matrix"},
      {lora && (lora->also_trains.embedding || lora->also_trains.head), "parts that train in full beside LoRA"},
      {lora && !lora->folder.empty(), "LoRA from a peft folder"},
      {lora && lora->alpha != std::floor(lora->alpha), "a LoRA alpha that is no whole number"},
      {model.vision && !is_as_in_script(scenario, "model.vision.layers"), "a vision tower"},
      {splits_a_double_layer(scenario) || (!npu && scenario.switches.contains(kDoubleLayers)),
       "a plan that parts the two halves of LongCat's layers"},
      {recomputes_by_stage(plan), "a count of recomputed layers for each stage"},
      {!scenario.precision.master && scenario.precision.dtype != DType::fp32, "training without master weights"},
      {!plan.fuse_update, "an optimizer that is not fused"},
      {plan.pp > 1 && plan.schedule != PipelineSchedule::one_f_one_b &&
           !(npu && plan.schedule == PipelineSchedule::dualpipev),
       npu ? "a schedule other than 1F1B and DualPipeV" : "a schedule other than 1F1B"},
      {!npu && can_pad_latents(scenario) && plan.latent_padding != LatentPadding::none,
       "padded latent attention; set plan.latent_padding to none"},
      {npu && (plan.stage_layers.empty() || !is_as_in_script(scenario, "plan.stage_layers")) &&
           shifts_layer_types(scenario),
       "uneven chunks of layers that alternate, since its empty layers take turns too"},
      {fuses_coc && plan.tp != 8 && !is_as_in_script(scenario, "plan.tp"),
       "--coc-fused-kernel with a new tp other than 8"},
      {(keeps("--cp-window-size") || (keeps("--context-parallel-algo") && plan.cp > 1)) &&
           !is_as_in_script(scenario, "plan.cp"),
       "another cp than the script's, on which its other context options depend"},
      {train.warmup_steps >= train.steps && !scenario.imported.contains("train.warmup_steps"),
       "train.warmup_steps of train.steps or more"},
      {!is_ordered_as(scenario, kTensorFirst) && !is_data_last, "this order of the axes"},
      {cluster.cards > cluster.cards_per_node && cluster.cards % cluster.cards_per_node != 0, "a partly used node"},
      {model.experts == 1, "a single expert"},
      {model.mlp_bias ? !model.attention_out_bias || !model.qkv_bias : model.attention_out_bias && !npu,
       "this choice of biases"},
  });
  if (lacking) return lacking;
  if (auto obstacle = method_obstacle(scenario, npu)) return obstacle;
  // A script that stays with its own model need not be able to say all that its config does.
  if (auto fault = scenario.switches.contains(kDescribesModel) ? std::nullopt : model_fault(scenario, npu))
    return fault;
  return megatron_launch_fault(scenario, npu);
}

Emitted megatron_script(const Scenario& scenario, EmitFormat format, const Inputs& inputs) {
  const bool npu = format == EmitFormat::mindspeed;
  OptionValues logged;
  std::optional<Emitted> edited;
  const std::vector<Source> sources = read_sources(inputs.sources, inputs.overrides);
  for (const Source& source : sources) {
    const auto is_megatrons = [](const Claim& claim) { return claim.setting.path == kFrameworkClaimPlace; };
    const bool is_script = !source.text.empty() && !source.trainer && !source.deepspeed && !source.options;
    if (!is_script) {
      if (std::ranges::any_of(source.claims.claims, is_megatrons)) {
        logged = megatron_log_flags(read_text(source.origin), source.origin).given();
      }
      continue;
    }
    if (edited)
      refuse("{} and {} are both scripts; pass the one to edit", printable(edited->original_file),
             printable(source.origin));
    edited = edited_script(scenario, npu, source.origin, source.variables);
  }
  if (edited) return *edited;
  if (scenario.plan.zero > 1) refuse("a new script cannot express ZeRO-2 or ZeRO-3; emit from the job's own script");
  const Source* trainer = trainer_in(sources);
  if (trainer != nullptr) require_same_training(scenario, npu, printable(trainer->origin));
  Emitted emitted = new_script(scenario, npu, logged);
  if (job_format_of(scenario) != nullptr)
    std::ranges::copy(notes_on_options_left(sources), std::back_inserter(emitted.notes));
  return emitted;
}

}  // namespace shardlab::frameworks
