// The keys of the plan.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string.hpp>

#include "scenario/files/preset_file.h"
#include "scenario/keys/sections.h"
#include "scenario/plan_layers.h"
#include "scenario/text.h"

namespace shardlab::fields {
namespace {

bool has_copies(const Scenario& s) { return s.replicas() * s.plan.cp > 1; }
bool has_tp(const Scenario& s) { return s.plan.tp > 1; }
bool has_pp(const Scenario& s) { return s.plan.pp > 1; }

bool has_several_axes(const Scenario& s) {
  return std::max({s.plan.tp, s.plan.cp, s.plan.pp, s.replicas()}) < s.cluster.cards;
}

/// In the order of `Axis`.
Names axis_names() { return {"tp", "cp", "dp", "pp"}; }
Names offload_names() { return {"optimizer", "weights", "activations"}; }
constexpr std::array kOffloads = {&Offload::optimizer, &Offload::weights, &Offload::activations};

template <typename Items>
std::string as_list(const Items& items) {
  return fmt::format("[{}]", fmt::join(items, ", "));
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
    if (boost::iequals(item.scalar, "ep")) item.reject("expert groups are carved out of the other axes; leave ep out");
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

Field stage_layers() {
  const auto read = [](const Value& value) {
    std::vector<int> counts;
    for (const Value& item : items_of(value)) counts.push_back(static_cast<int>(item.integer(0, kMaxLayers)));
    return counts;
  };
  return {"a count for each stage, or for each chunk in the model's order",
          [=](Scenario& s, const Setting& setting) { s.plan.stage_layers = read(setting); },
          [](const Scenario& s) { return s.plan.stage_layers.empty() ? "" : as_list(s.plan.stage_layers); }};
}

Field recomputed_layers() {
  const auto set = [](Scenario& s, const Setting& setting) {
    std::vector<int> counts;
    for (const Value& item : items_of(setting)) counts.push_back(static_cast<int>(item.integer(0, kMaxLayers)));
    if (counts.empty()) setting.reject("expected a count of layers, or one for each stage");
    s.plan.recompute_layers = std::ranges::max(counts);
    s.plan.recompute_by_stage = counts.size() > 1 ? counts : std::vector<int>();
  };
  const auto shown = [](const Scenario& s) -> std::string {
    if (recomputes_by_stage(s.plan)) return as_list(s.plan.recompute_by_stage);
    return s.plan.recompute_layers ? std::to_string(*s.plan.recompute_layers) : "";
  };
  return {fmt::format("0 to {}, or a count for each stage", kMaxLayers), set, shown, true};
}

Field layer_count(int Plan::*member) {
  const auto read = [](const Value& value) {
    if (number_in(value.text())) return static_cast<int>(value.integer(0, kMaxLayers));
    try {
      return value.flag() ? kEveryLayer : 0;
    } catch (const InputError&) {
      value.reject("expected true, false, or a count of each stage's layers");
    }
  };
  return member_field(member, "true, false, or a count of each stage's layers", read,
                      [](int layers) { return layers % kEveryLayer == 0 ? show(layers > 0) : show(layers); });
}

}  // namespace

std::vector<Key> plan_keys() {
  const Condition full{"plan.recompute: full", [](const Scenario& s) { return s.plan.recompute == Recompute::full; }};
  return {
      row("plan.framework",
          {"a profile's name, or a file", read_before_the_table, [](const Scenario& s) { return s.framework.name; }},
          "Whose buffers, speeds and defaults to take; see docs/reference/frameworks.md",
          {"the one that the job would run under"}),
      matters_if(never, row("plan.software_year", integer(&Plan::software_year, kEarliestYear, kLatestYear),
                            "The kernels and the framework's defaults are those of this year", {"the newest"})),
      row("plan.micro_batch", integer(&Plan::micro_batch, 1, 1 << 16),
          "Sequences in a card's forward and backward pass"),
      row("plan.zero", integer(&Plan::zero, 0, 3), "1 shards optimizer state, 2 gradients too, 3 weights too"),
      matters_if(never, row("plan.shard_group", integer(&Plan::shard_group, 1, kMaxCards),
                            "Shard within groups of this many cards, and replicate across them", {"dp x cp"})),
      matters_if(
          never,
          row("plan.regather_group", integer(&Plan::regather_group, 1, kMaxCards),
              "ZeRO-3 keeps a second slice, so that the backward pass gathers within this many cards (hpZ)", {"none"})),
      matters_if(has_copies,
                 row("plan.bucket_elements", integer(&Plan::bucket_elements, 1, 1'000'000'000'000),
                     "A block's parameters travel in buckets of at most this many elements, or of one parameter")),
      matters_if(
          [](const Scenario& s) { return s.plan.zero == 3; },
          row("plan.prefetch", integer(&Plan::prefetch, 0, kMaxLayers), "Blocks whose weights ZeRO-3 gathers ahead")),
      row("plan.recompute", enumerator(&Plan::recompute, {"none", "selective", "full"}),
          "Activation checkpointing; selective recomputes the attention core"),
      row("plan.recompute_layers", recomputed_layers(), "Recompute only this many layers of each stage", {"all"}, full),
      row("plan.recompute_interval", integer(&Plan::recompute_interval, 1, kMaxLayers),
          "Keep one input for this many layers", {}, full),
      matters_if(never, row("plan.recompute_in_advance", flag(&Plan::recompute_in_advance),
                            "A stage recomputes before the gradient arrives, and the model's last chunk not at all")),
      matters_if(never, row("plan.recompute_mlp", layer_count(&Plan::recompute_mlp), "Recompute the MLP alone")),
      matters_if(never, row("plan.recompute_activation", layer_count(&Plan::recompute_activation),
                            "Recompute the activation function, in the layers after those that recompute more")),
      matters_if(never,
                 row("plan.recompute_norm", layer_count(&Plan::recompute_norm), "Recompute the norms, likewise")),
      matters_if(never, row("plan.swap_attention", layer_count(&Plan::swap_attention),
                            "What attention saves waits in host memory")),
      matters_if(never, row("plan.reuse_fp32_param", flag(&Plan::reuse_fp32_param),
                            "The bf16 weights serve as the upper half of the master weights")),
      matters_if(never, row("plan.loss_chunk", integer(&Plan::loss_chunk, 0, 1 << 24),
                            "The head and the loss take this many positions at a time; 0 is all")),
      matters_if(never, row("plan.offload", {"any of " + boost::join(offload_names(), ", "), set_offload, show_offload},
                            "What is kept in host memory and crosses PCIe")),
      row("plan.flash", flag(&Plan::flash), "Attention keeps no matrix of scores"),
      row("plan.fuse", flag(&Plan::fuse), "Fused norms, activations and GEMM epilogues"),
      row("plan.fuse_loss", flag(&Plan::fuse_loss), "No fp32 copy of the logits"),
      row("plan.fuse_update", flag(&Plan::fuse_update), "A fused optimizer, which makes no temporaries"),
      matters_if(never, row("plan.fuse_accumulation", flag(&Plan::fuse_accumulation),
                            "GEMMs add to the weights' gradients, even where the framework's do not by default")),
      matters_if(has_copies,
                 row("plan.overlap_dp", flag(&Plan::overlap_dp), "Data-parallel collectives run beside compute")),
  };
}

std::vector<Key> axis_keys() {
  const Condition dualpipev{"plan.schedule: dualpipev",
                            [](const Scenario& s) { return s.plan.schedule == PipelineSchedule::dualpipev; }};
  return {
      matters_if(never, row("plan.tp", integer(&Plan::tp, 1, kMaxHeads),
                            "Cards that split each layer's heads and MLP, and the vocabulary")),
      matters_if(has_tp, row("plan.sp", flag(&Plan::sp), "The tp cards split the tokens of norms and residuals too")),
      matters_if(has_tp, row("plan.overlap_tp", flag(&Plan::overlap_tp),
                             "A GEMM and its tp collective are cut into pieces that overlap")),
      matters_if(never, row("plan.overlap_pieces", integer(&Plan::overlap_pieces, 2, 8),
                            "Each of so many pieces is a launch of its own, as in CoC", {"four, in one kernel"})),
      matters_if(never, row("plan.cp", integer(&Plan::cp, 1, kMaxCards), "Cards that split each sequence")),
      matters_if([](const Scenario& s) { return s.plan.cp > 1; },
                 row("plan.cp_style", enumerator(&Plan::cp_style, {"ring", "ulysses", "hybrid", "allgather"}),
                     "ring passes keys and values on; ulysses trades tokens for heads; hybrid does both; allgather "
                     "gives every card all keys and values")),
      matters_if([](const Scenario& s) { return s.plan.cp > 1 && s.plan.cp_style == ContextStyle::hybrid; },
                 row("plan.ulysses_degree", integer(&Plan::ulysses_degree, 2, kMaxCards),
                     "The cards of hybrid that trade tokens for heads; the ring joins such groups")),
      matters_if(never, row("plan.cp_window", integer(&Plan::cp_window, 1, kMaxCards),
                            "A double ring, which goes round this many neighbours between longer hops")),
      matters_if(never, row("plan.cp_mask", enumerator(&Plan::cp_mask, {"causal", "general"}),
                            "Under general, a ring works out the masked scores too")),
      matters_if(never, row("plan.cp_duplex", flag(&Plan::cp_duplex), "A ring's card sends and receives at once")),
      matters_if(never, row("plan.pp", integer(&Plan::pp, 1, kMaxLayers), "Pipeline stages")),
      matters_if(has_pp, row("plan.vpp", integer(&Plan::vpp, 1, kMaxLayers),
                             "Chunks of layers in a stage; above 1 the schedule interleaves")),
      matters_if(has_pp,
                 row("plan.schedule", enumerator(&Plan::schedule, {"1f1b", "gpipe", "zero-bubble", "dualpipev"}),
                     "The order of a stage's passes; zero-bubble is ZB-H1")),
      matters_if(never, row("plan.defer_weight_gradients", flag(&Plan::defer_weight_gradients),
                            "The cool-down sends each gradient on before it works out the weights'", {}, dualpipev)),
      row("plan.stage_layers", stage_layers(), "Layers in each stage, which may be 0", {"as even as can be"}),
      matters_if(has_several_axes,
                 row("plan.order", {"a list of " + boost::join(axis_names(), ", "), set_order, show_order},
                     "Neighbouring cards differ along the first axis; those left out follow in the default order")),
  };
}

}  // namespace shardlab::fields
