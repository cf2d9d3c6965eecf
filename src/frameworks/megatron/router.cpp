// Reads and writes the options of the router and of its balance loss. In MindSpeed-LLM the kind of balance also chooses
// the router: core/transformer/moe/router.py.
#include <boost/algorithm/string.hpp>

#include "frameworks/megatron/table.h"

namespace shardlab::frameworks {
namespace {

constexpr const char* kBalance = "moe-router-load-balancing-type";
constexpr const char* kBalanceWeight = "moe-aux-loss-coeff";

/// What a kind of router makes of the options. The defaults are Megatron's own.
struct RouterKind {
  bool is_megatrons = true;  ///< it has the score function, the groups and --moe-router-pre-softmax
  bool ranks_by_best = false;
  bool reads_normalisation = false;  ///< --norm-topk-prob
  bool scales = true;                ///< false too where the shares are normalised after they are scaled
  bool takes_bias = false;           ///< with softmax scores
};

RouterKind router_kind(MegatronJob& job, const std::string& balance) {
  const bool normalizes = job.has({"norm-topk-prob"});
  if (balance == "softmax_topk") return {.is_megatrons = false, .reads_normalisation = true, .takes_bias = true};
  if (balance == "pai_megatron_aux_loss") return {.is_megatrons = false, .scales = false};
  if (balance == "group_limited_greedy") {
    return {.is_megatrons = false, .ranks_by_best = true, .reads_normalisation = true, .scales = !normalizes};
  }
  if (balance == "aux_loss") return {.reads_normalisation = true, .scales = !normalizes};
  if (!is_one_of(balance, {"seq_aux_loss", "global_aux_loss", "none", "noaux_tc"})) {
    job.leave_out(kBalance, Difference::other_values, "changes how experts are chosen or weighted");
  }
  return {};
}

void read_groups(MegatronJob& job, const RouterKind& kind, int64_t top_k) {
  const auto used = job.known({"moe-router-group-topk", "topk-group"});
  auto groups = job.known({"moe-router-num-groups", "n-group"});
  if (!groups && kind.ranks_by_best) groups = job.known({"expert-model-parallel-size"});
  if (!used || !groups || (!kind.is_megatrons && !kind.ranks_by_best)) return;
  const int64_t top_groups = used->integer(1, 1 << 20);
  if (top_groups == groups->integer(1, 1 << 20)) return;
  job.claims.add("model.router.groups", *groups);
  job.claims.add("model.router.top_groups", *used);
  job.claims.add("model.router.group_rank_by", *used, kind.ranks_by_best ? 1 : std::max<int64_t>(1, top_k / top_groups),
                 Basis::by_default);
}

void read_router(MegatronJob& job, const RouterKind& kind) {
  constexpr std::string_view kScores = "moe-router-score-function";
  constexpr std::string_view kBias = "moe-router-enable-expert-bias";
  const auto top_k = static_cast<int64_t>(job.number({"moe-router-topk", "topk"}, 2));
  const bool is_sigmoid = kind.is_megatrons && job.text_of(kScores) == "sigmoid";
  if (is_sigmoid) job.claims.add("model.router.scores", job.accept({kScores}).value());
  const bool normalizes = is_sigmoid ? top_k > 1
                                     : (kind.is_megatrons && !job.has({"moe-router-pre-softmax"})) ||
                                           (kind.reads_normalisation && job.has({"norm-topk-prob"}));
  job.imply("model.normalize_top_k", "moe-router-pre-softmax", normalizes, false);
  read_groups(job, kind, top_k);
  const auto scale = job.known({"moe-router-topk-scaling-factor", "routed-scaling-factor"});
  if (scale && kind.scales) job.claims.add("model.router.scale", *scale);
  if (scale && !kind.scales && !is_same_value(scale->scalar, "1")) {
    job.claims.notes.push_back(fmt::format("{} has no effect on this router", scale->path));
  }
  if (job.has({kBias}) && (is_sigmoid || kind.takes_bias)) {
    job.imply("model.router.selection_bias", kBias, true, true);
  } else if (job.has({kBias})) {
    job.claims.notes.push_back(fmt::format("--{} has no effect on this router, whose scores are a softmax", kBias));
  }
  // MindSpeed's Megatron is older than this bias.
  if (job.dialect == Dialect::megatron && !job.has({"disable-bias-linear"})) {
    job.imply("model.router.bias", "disable-bias-linear", true, true);
  }
}

/// Megatron may list several kinds, each with its weight. One for each sequence stands in for all.
void read_balance_loss(MegatronJob& job, const Names& kinds) {
  const auto option = job.known({kBalanceWeight});
  const Names weights = option ? listed_words(option->scalar) : Names();
  const bool asks_by_sequence = job.has({"seq-aux"});
  double sum = 0;
  for (std::size_t i = 0; i < std::min(kinds.size(), weights.size()); ++i) {
    const std::string& kind = kinds[i];
    const double weight = Claims::with_text(*option, weights[i]).number(0, 1000);
    const bool is_by_sequence =
        kind == "seq_aux_loss" || (asks_by_sequence && is_one_of(kind, {"none", "noaux_tc", "group_limited_greedy"}));
    if (weight == 0 || !(is_by_sequence || kind.ends_with("aux_loss") || kind == "group_limited_greedy")) continue;
    sum += weight;
    if (is_by_sequence) continue;
    job.leave_out(kBalanceWeight, Difference::other_values,
                  "balances the experts over a batch, where each sequence is taken alone");
  }
  job.imply("train.balance_loss", kBalanceWeight, sum, option.has_value());
}

/// Empty for the default, with no weight.
std::string balance_kind(const OptionWriter& w) {
  const ModelShape& model = w.scenario.model;
  if (w.npu && !is_ranked_as_in_megatron(model)) return "group_limited_greedy";
  if (w.npu && biases_a_softmax(model)) return "softmax_topk";
  if (w.scenario.train.balance_loss == 0) return "";
  if (w.leaves_out(kBalanceWeight) && !w.scenario.stated.contains("train.balance_loss")) {
    return !w.npu && w.value_of(kBalance) == "global_aux_loss" ? "global_aux_loss" : "aux_loss";
  }
  // MindSpeed takes a capacity only under this kind and aux_loss.
  return w.npu && w.scenario.plan.expert_capacity > 0 ? "none" : "seq_aux_loss";
}

void write_router(OptionWriter& w) {
  const ModelShape& model = w.scenario.model;
  const Router& router = model.router;
  if (model.experts == 0) return;
  const std::string kind = balance_kind(w);
  const bool is_own = is_one_of(kind, {"group_limited_greedy", "softmax_topk"});
  const bool is_sigmoid = router.scores == RouterScores::sigmoid;
  if (!kind.empty()) w.add(kBalance, kind);
  if (is_sigmoid) w.add("moe-router-score-function", "sigmoid");
  w.add_if(is_own && model.normalize_top_k, "norm-topk-prob");
  w.add_if(!is_own && !is_sigmoid && !model.normalize_top_k, "moe-router-pre-softmax");
  if (router.top_groups < router.groups) {
    w.add("moe-router-num-groups", router.groups);
    w.add("moe-router-group-topk", router.top_groups);
  }
  if (router.scale != 1 || kind == "group_limited_greedy") w.add("moe-router-topk-scaling-factor", router.scale);
  w.add_if(router.has_selection_bias, "moe-router-enable-expert-bias");
  if (w.scenario.train.balance_loss == 0) return;
  w.add(kBalanceWeight, w.scenario.train.balance_loss);
  w.add_if(is_one_of(kind, {"none", "group_limited_greedy"}), "seq-aux");
}

}  // namespace

void read_megatron_router(MegatronJob& job) {
  if (!job.is_above_one("num-experts")) return;
  const Names offered = words_in(
      "aux_loss seq_aux_loss global_aux_loss sinkhorn quantile_balancing none softmax_topk group_limited_greedy "
      "pai_megatron_aux_loss sparsemixer_topk noaux_tc");
  Names kinds = listed_words(job.text_of(kBalance, "aux_loss"));
  for (std::string& kind : kinds) kind = offered[Claims::with_text(job.place(kBalance), kind).choice(offered)];
  const std::string first = kinds.empty() ? "none" : kinds.front();
  job.claims.switches.insert(fmt::format("--{} {}", kBalance, first));
  if (describes_model(job, "model.experts")) read_router(job, router_kind(job, first));
  read_balance_loss(job, kinds);
}

GroupWriters router_writers() { return {{"model.normalize_top_k"_key, write_router}}; }

}  // namespace shardlab::frameworks
