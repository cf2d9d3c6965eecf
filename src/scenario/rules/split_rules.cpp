#include "scenario/rules/split_rules.h"

#include <numeric>

#include "core/units.h"
#include "scenario/plan_layers.h"
#include "scenario/plan_options.h"
#include "scenario/rules/rules.h"

namespace shardlab {
namespace {

using Finding = std::optional<PlanFault>;

/// KV heads are split over fewer cards and replicated over more.
bool spread_evenly(int64_t kv_heads, int64_t cards) { return kv_heads % cards == 0 || cards % kv_heads == 0; }

int64_t kv_heads_per_card(const Scenario& s) { return ceil_div(s.model.kv_heads, s.plan.tp); }

/// A size that the tensor ranks split evenly.
struct SplitSize {
  KeyName key;
  int64_t size;
  const char* what;  ///< with a place for the size
};

/// The experts have a rule of their own where plan.etp is set.
std::vector<SplitSize> split_sizes(const Scenario& s) {
  const ModelShape& model = s.model;
  return {{"model.heads", model.heads, "{} heads do"},
          {"model.ffn", model.experts > 0 && s.plan.etp ? 0 : model.ffn, "an MLP {} wide does"},
          {"model.dense_ffn", model.dense_layers.empty() ? 0 : model.dense_ffn, "an MLP {} wide does"},
          {"model.shared_ffn", model.shared_ffn, "a shared expert {} wide does"},
          {"model.delta_net.key_heads", model.delta_net ? model.delta_net->key_heads : 0, "DeltaNet's {} key heads do"},
          {"model.hidden", model.mtp_layers > 0 ? 2 * model.hidden : 0, "multi-token prediction's {} inputs do"}};
}

bool tp_suits(const Scenario& s, int64_t tp) {
  return std::ranges::all_of(split_sizes(s), [&](const SplitSize& each) { return each.size % tp == 0; }) &&
         spread_evenly(s.model.kv_heads, tp);
}

/// DeltaNet always trades tokens for heads.
bool delta_net_suits(const Scenario& s, int64_t cp) {
  return !s.model.delta_net || s.model.delta_net->key_heads % (s.plan.tp * cp) == 0;
}

bool ulysses_suits(const Scenario& s, int64_t cp) {
  return s.model.heads / s.plan.tp % cp == 0 && spread_evenly(kv_heads_per_card(s), cp);
}

Finding check_tensor(const Scenario& s) {
  const ModelShape& model = s.model;
  const int tp = s.plan.tp;
  for (const auto& [key, size, what] : split_sizes(s)) {
    if (size % tp == 0) continue;
    return fault({"plan.tp", key}, "{} not divide over {} cards; set plan.tp to {}",
                 fmt::format(fmt::runtime(what), size), tp, nearest_tp(s));
  }
  if (spread_evenly(model.kv_heads, tp)) return {};
  return fault({"plan.tp", "model.kv_heads"},
               "{} KV heads can be neither split nor replicated evenly over {} cards; set plan.tp to {}",
               model.kv_heads, tp, nearest_tp(s));
}

Finding check_context(const Scenario& s) {
  const Plan& plan = s.plan;
  if (plan.cp == 1) return {};
  if (!delta_net_suits(s, plan.cp)) {
    return fault({"plan.cp", "plan.tp", "model.delta_net.key_heads"},
                 "DeltaNet's {} key heads do not divide over tp {} x cp {}; set plan.cp to {}",
                 s.model.delta_net->key_heads, plan.tp, plan.cp, nearest_cp(s));
  }
  const int ulysses = ulysses_ranks(plan);
  if (plan.cp_style != ContextStyle::ulysses && !plan.flash) {
    return fault({"plan.flash", "plan.cp", "plan.cp_style"}, "{}; set plan.flash to true, or plan.cp_style to ulysses",
                 plan.cp_style == ContextStyle::allgather
                     ? "only flash attention takes gathered keys"
                     : "ring attention merges the partial results of flash attention");
  }
  if (plan.cp_style == ContextStyle::hybrid && (plan.cp % ulysses != 0 || !ulysses_suits(s, ulysses))) {
    return fault({"plan.ulysses_degree", "plan.cp", "plan.tp"},
                 "groups of {} must divide the {} context cards, and a card's {} heads and {} KV heads; change "
                 "plan.ulysses_degree, or set plan.cp_style to ring",
                 ulysses, plan.cp, s.model.heads / plan.tp, kv_heads_per_card(s));
  }
  if (plan.cp_window > 1 && plan.cp_style == ContextStyle::hybrid) {
    return fault({"plan.cp_window", "plan.cp_style"},
                 "a double ring inside hybrid is not modelled; set plan.cp_window to 1");
  }
  if (has_ring(plan) && plan.cp % plan.cp_window != 0) {
    return fault({"plan.cp_window", "plan.cp"},
                 "{} context cards do not divide into windows of {}; set plan.cp_window to {}", plan.cp, plan.cp_window,
                 nearest_divisors(plan.cp, plan.cp_window, [&](int64_t window) { return window < plan.cp; }));
  }
  if (ulysses_suits(s, ulysses)) return {};
  return fault({"plan.cp", "plan.cp_style", "plan.tp"},
               "Ulysses cannot spread a card's {} heads and {} KV heads evenly over {} cards; set plan.cp to {}, or "
               "plan.cp_style to ring",
               s.model.heads / plan.tp, kv_heads_per_card(s), plan.cp, nearest_cp(s));
}

Finding check_sequence(const Scenario& s) {
  const Plan& plan = s.plan;
  const int64_t seq = s.train.seq;
  const int64_t unit = seq_unit(plan, plan.cp, plan.tp);
  if (seq % unit == 0) return {};
  if (const int64_t pieces = seq_unit(plan, plan.cp, 1); seq % pieces != 0) {
    return fault({"train.seq", "plan.cp", "plan.cp_style"},
                 "a sequence of {} does not divide into {} pieces, {} for each of {} cards; set train.seq to {}, or "
                 "plan.cp to {}",
                 seq, pieces, pieces == plan.cp ? "one" : "two", plan.cp, nearest_multiples(unit, seq), nearest_cp(s));
  }
  return fault({"train.seq", "plan.sp", "plan.tp", "plan.cp"},
               "sequence parallelism cannot divide {} tokens over {} cards; set train.seq to {}, or plan.sp to false",
               seq / plan.cp, plan.tp, nearest_multiples(unit, seq));
}

Finding check_expert_tensor(const Scenario& s) {
  const Plan& plan = s.plan;
  if (!plan.etp || s.model.experts == 0) return {};
  if (const int64_t widest = std::gcd(s.model.ffn, plan.tp); widest % *plan.etp != 0) {
    return fault({"plan.etp", "plan.tp", "model.ffn"},
                 "groups of {} must divide both the {} tp cards and an expert {} wide; set plan.etp to {}", *plan.etp,
                 plan.tp, s.model.ffn, nearest_divisors(widest, *plan.etp));
  }
  if (plan.sp || *plan.etp == plan.tp) return {};
  return fault({"plan.etp", "plan.sp"},
               "each tp card must route its own tokens; set plan.sp to true, or plan.etp to {}", plan.tp);
}

Finding check_head(const Scenario& s) {
  if (s.plan.loss_chunk == 0 || (s.model.mtp_layers == 0 && s.model.logit_cap == 0)) return {};
  return fault({"plan.loss_chunk", "model.mtp_layers", "model.logit_cap"},
               "a chunked loss has no {}; set plan.loss_chunk to 0",
               s.model.mtp_layers > 0 ? "multi-token prediction" : "cap on the logits");
}

Finding check_experts(const Scenario& s) {
  const int ep = s.plan.ep;
  const int64_t experts = s.model.experts;
  if (ep > 1 && experts == 0) {
    return fault({"plan.ep", "model.experts"}, "the model has no experts to spread; set plan.ep to 1");
  }
  if (const int64_t widest = std::gcd(experts, expert_copies_of(s)); widest % ep != 0) {
    const bool whole_experts_do = s.plan.sp && experts % ep == 0 && int64_t{copies_of(s)} * s.plan.tp % ep == 0;
    return fault({"plan.ep", "model.experts", "cluster.cards", "plan.tp", "plan.pp", "plan.etp"},
                 "groups of {} must divide both the {} experts and the {} cards of {}dp x cp; set plan.ep to {}{}", ep,
                 experts, expert_copies_of(s), s.plan.expert_tp() < s.plan.tp ? "tp / etp x " : "",
                 nearest_divisors(widest, ep), whole_experts_do ? ", or plan.etp to 1" : "");
  }
  const bool gathers = s.plan.dispatcher == Dispatcher::allgather && ep > 1;
  if ((gathers || (s.plan.pad_to_capacity && ep > 1)) && s.train.is_ragged() && s.train.batching == Batching::pad) {
    return fault({gathers ? "plan.dispatcher"_key : "plan.pad_to_capacity"_key, "plan.ep", "train.batching"},
                 "{} takes as many tokens from every card, and these batches are ragged; set {}, or train.batching to "
                 "pad_to_seq or pack",
                 gathers ? "a gather" : "padding",
                 gathers ? "plan.dispatcher to alltoall" : "plan.pad_to_capacity to false");
  }
  if (gathers && s.plan.expert_capacity > 0) {
    return fault({"plan.expert_capacity", "plan.dispatcher"},
                 "a gather drops no token; set plan.dispatcher to alltoall, or plan.expert_capacity to 0");
  }
  if (s.plan.expert_skew.value_or(1) <= ep) return {};
  return fault({"plan.expert_skew", "plan.ep"},
               "with plan.ep {0}, a card gets at most {0} x the mean of the routed tokens; set plan.expert_skew to {1}",
               ep, ep == 1 ? "1" : fmt::format("{} or less", ep));
}

}  // namespace

std::string nearest_tp(const Scenario& s) {
  return nearest_divisors(s.cluster.cards / s.plan.cp / s.plan.pp, s.plan.tp,
                          [&](int64_t tp) { return tp_suits(s, tp); });
}

std::string nearest_cp(const Scenario& s) {
  return nearest_divisors(s.cluster.cards / s.plan.tp / s.plan.pp, s.plan.cp, [&](int64_t cp) {
    return s.train.seq % seq_unit(s.plan, cp, 1) == 0 && delta_net_suits(s, cp) &&
           (s.plan.cp_style != ContextStyle::ulysses || ulysses_suits(s, cp));
  });
}

std::optional<PlanFault> deepstack_fault(const Scenario& s) {
  const int64_t takers = s.model.vision ? std::ssize(s.model.vision->deepstack) : 0;
  const std::vector<int> chunks = takers > 0 ? layers_by_chunk(s.plan, s.model.layers) : std::vector{0};
  if (s.plan.pp == 1 || chunks.front() >= takers) return {};
  return fault({"plan.stage_layers", "plan.vpp", "plan.pp", "model.vision.deepstack"},
               "the tower adds features to the first {} layers, and the first chunk has {}; give it more in "
               "plan.stage_layers, or lower plan.pp or plan.vpp",
               takers, chunks.front());
}

std::optional<PlanFault> split_fault(const Scenario& scenario) {
  for (const auto check :
       {check_tensor, check_context, check_sequence, check_expert_tensor, check_experts, check_head}) {
    if (Finding found = check(scenario)) return found;
  }
  return {};
}

}  // namespace shardlab
