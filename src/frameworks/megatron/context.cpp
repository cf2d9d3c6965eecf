// Reads and writes the options of context parallelism.
#include <boost/algorithm/string.hpp>

#include "frameworks/megatron/table.h"
#include "scenario/loading/unknown.h"
#include "scenario/plan_options.h"

namespace shardlab::frameworks {
namespace {

struct StyleName {
  const char* ours;
  const char* mindspeeds;
  const char* megatrons;
};

/// In the order of ContextStyle.
constexpr auto kStyleNames = std::to_array<StyleName>({{"ring", "megatron_cp_algo", "p2p"},
                                                       {"ulysses", "ulysses_cp_algo", "a2a"},
                                                       {"hybrid", "hybrid_cp_algo", "a2a+p2p"},
                                                       {"allgather", "kvallgather_cp_algo", "all_gather"}});

std::string read_style(MegatronJob& job) {
  const auto style = job.find({"context-parallel-algo", "cp-comm-type"});
  if (!style) {
    const char* usual = job.find({"ds-sequence-parallel-size"}) ? "ulysses" : "ring";
    job.imply("plan.cp_style", "context-parallel-size", usual, false);
    return usual;
  }
  const std::string name = boost::trim_copy_if(style->scalar, boost::is_any_of("[]'"));
  std::string ours = is_unknown(name) ? style->scalar : "";
  for (const StyleName& each : kStyleNames) {
    if (name == each.mindspeeds || name == each.megatrons || name == each.ours) ours = each.ours;
  }
  if (ours.empty()) {
    job.leave_out(style->path.substr(2), Difference::other_time, "is not the plain ring that is modelled");
    ours = "ring";
  }
  job.claims.add("plan.cp_style", *style, ours);
  return ours;
}

void read_ring(MegatronJob& job, bool is_hybrid) {
  if (job.dialect != Dialect::mindspeed) return;
  const auto mask = job.known({"attention-mask-type", "cp-attention-mask-type"});
  if (mask && mask->choice({"causal", "general"}) == 1)
    job.imply_on_ascend("plan.cp_mask", mask->path.substr(2), "general");
  if (!job.has({"use-cp-send-recv-overlap"}))
    job.imply_on_ascend("plan.cp_duplex", "use-cp-send-recv-overlap", "false");
  const int64_t window = job.count({"cp-window-size"}, 1);
  if (window == 1) return;
  if (is_hybrid) return job.leave_out("cp-window-size", Difference::other_time, "nests two rings inside the hybrid");
  job.imply_on_ascend("plan.cp_window", "cp-window-size", std::to_string(window));
}

}  // namespace

void read_megatron_context(MegatronJob& job) {
  const auto size = job.find({"context-parallel-size", "ds-sequence-parallel-size"});
  if (!size || size->scalar == "1") return;
  const std::string style = read_style(job);
  if (style == "ring" || style == "hybrid") read_ring(job, style == "hybrid");
  if (style != "hybrid") return;
  // Megatron lists the sizes of both levels, the inner first.
  const auto degree = job.known({"ulysses-degree-in-cp", "hierarchical-context-parallel-sizes"});
  const Names sizes = degree ? listed_words(degree->scalar) : Names();
  if (sizes.empty())
    size->reject("a hybrid needs --ulysses-degree-in-cp, or Megatron's --hierarchical-context-parallel-sizes");
  job.claims.add("plan.ulysses_degree", *degree, sizes.front());
}

void write_context(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  const std::string style = w.npu ? "context-parallel-algo" : "cp-comm-type";
  if (plan.cp > 1 || w.has("context-parallel-size")) w.put("plan.cp");
  const StyleName& name = kStyleNames.at(static_cast<std::size_t>(plan.cp_style));
  if (plan.cp == 1 || (plan.cp_style == ContextStyle::ring && w.leaves_out(style))) {
    w.keep(style);
  } else {
    w.add(style, w.npu ? name.mindspeeds : name.megatrons);
  }
  if (plan.cp > 1 && plan.cp_style == ContextStyle::hybrid) {
    if (w.npu) w.add("ulysses-degree-in-cp", plan.ulysses_degree);
    if (!w.npu)
      w.add("hierarchical-context-parallel-sizes",
            fmt::format("{} {}", plan.ulysses_degree, plan.cp / plan.ulysses_degree));
  }
  if (!w.npu) return;
  if (!has_ring(plan)) {
    for (const char* idle : {"attention-mask-type", "cp-attention-mask-type", "use-cp-send-recv-overlap"}) w.keep(idle);
    return;
  }
  if (plan.cp_window > 1) w.add("cp-window-size", plan.cp_window);
  if (w.leaves_out("cp-window-size")) w.keep("cp-window-size");
  w.add_if(plan.cp_duplex, "use-cp-send-recv-overlap");
  const bool is_general = plan.cp_mask == ContextMask::general;
  if (is_general || w.has("attention-mask-type")) w.add("attention-mask-type", is_general ? "general" : "causal");
}

}  // namespace shardlab::frameworks
