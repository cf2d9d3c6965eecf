// Reads and writes how the layers are dealt to stages and chunks.
#include <algorithm>
#include <boost/algorithm/string.hpp>

#include <fmt/format.h>
#include "frameworks/megatron/table.h"
#include "scenario/plan_layers.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

/// The value of plan.stage_layers: a count for each stage if that implies these chunks, or else one for each chunk.
std::string stage_layers_text(const std::vector<int>& chunks, Plan plan) {
  plan.stage_layers = chunks;
  plan.stage_layers = layers_by_stage(plan, 0);
  return fmt::format("{}", fmt::join(layers_by_chunk(plan, 0) == chunks ? plan.stage_layers : chunks, ","));
}

/// Writes out the repeats of a layout such as "Et*3|(tt|)*2,L".
std::string unrolled(const Value& layout) {
  std::string text;
  std::size_t group = 0;
  std::size_t last = 0;
  const std::string& written = layout.scalar;
  for (std::size_t at = 0; at < written.size(); ++at) {
    if (written[at] == '(') {
      group = text.size();
    } else if (written[at] == ')') {
      last = group;
    } else if (written[at] == '*') {
      const std::size_t end = std::min(written.find_first_not_of("0123456789", at + 1), written.size());
      const std::string unit = text.substr(last);
      const int64_t times = Claims::with_text(layout, written.substr(at + 1, end - at - 1)).integer(1, kMaxLayers);
      if (std::ssize(text) + times * std::ssize(unit) > 4 * kMaxLayers) layout.reject("this is too many layers");
      for (int64_t i = 1; i < times; ++i) text += unit;
      at = end - 1;
    } else if (boost::is_any_of("EtmL|")(written[at])) {
      last = text.size();
      text += written[at];
    } else if (!boost::is_any_of(", \\'\"")(written[at])) {
      layout.reject("only E, t, m and L are modelled in a layout");
    }
  }
  return text;
}

void read_layout(MegatronJob& job, const Value& layout) {
  const auto stages = static_cast<std::size_t>(job.count({"pipeline-model-parallel-size"}, 1));
  const Names chunks = split_at(unrolled(layout), "|");
  if (chunks.size() % stages != 0) layout.reject(fmt::format("its parts do not divide over {} stages", stages));
  std::vector<int> layers;
  for (const std::string& chunk : chunks) layers.push_back(static_cast<int>(std::ranges::count(chunk, 't')));
  if (std::any_of(chunks.begin(), chunks.end() - 1, [](const auto& chunk) { return boost::contains(chunk, "m"); })) {
    job.leave_out("pipeline-model-parallel-layout", Difference::other_job,
                  "puts multi-token prediction in another chunk than the loss");
  }
  const Plan plan{.pp = static_cast<int>(stages), .vpp = static_cast<int>(chunks.size() / stages)};
  job.claims.add("plan.stage_layers", layout, stage_layers_text(layers, plan));
  job.claims.add("plan.vpp", layout, plan.vpp);
}

void read_end_stages(MegatronJob& job) {
  const int64_t first = job.count({"decoder-first-pipeline-num-layers"}, 0);
  const int64_t last = job.count({"decoder-last-pipeline-num-layers"}, 0);
  if (first + last == 0) return;
  const int64_t stages = std::min(job.count({"pipeline-model-parallel-size"}, 1), kMaxLayers);
  const int64_t others = std::max<int64_t>(1, stages - (first > 0 ? 1 : 0) - (last > 0 ? 1 : 0));
  std::vector<int64_t> layers(static_cast<std::size_t>(stages), (job.count({"num-layers"}, 0) - first - last) / others);
  if (first > 0) layers.front() = first;
  if (last > 0) layers.back() = last;
  job.imply("plan.stage_layers", "decoder-first-pipeline-num-layers", fmt::format("{}", fmt::join(layers, ",")), true);
}

/// Places that are dealt to the chunks as layers are, and hold none.
struct EmptySlots {
  int64_t slots = 0;  ///< with the layers
  std::set<int64_t> empty;
};

/// MindSpeed counts its empty layers in --num-layers. Megatron may add a slot each for the embedding and the loss.
EmptySlots read_empty_slots(MegatronJob& job) {
  if (const auto listed = job.known({"noop-layers"})) {
    EmptySlots noop{job.count({"num-layers"}, 1)};
    for (const std::string& word : listed_words(listed->scalar)) {
      noop.empty.insert(Claims::with_text(*listed, word).integer(0, noop.slots - 1));
    }
    job.imply("model.layers", "num-layers", noop.slots - std::ssize(noop.empty), true);
    return noop;
  }
  const bool first = job.has({"account-for-embedding-in-pipeline-split"});
  const bool last = job.has({"account-for-loss-in-pipeline-split"});
  if (!first && !last) return {};
  EmptySlots ends{job.count({"num-layers"}, 1) + (first ? 1 : 0) + (last ? 1 : 0)};
  if (first) ends.empty.insert(0);
  if (last) ends.empty.insert(ends.slots - 1);
  return ends;
}

void read_chunk_count(MegatronJob& job, int64_t empty_slots) {
  const auto chunk = job.known({"num-layers-per-virtual-pipeline-stage"});
  if (!chunk) return job.take("plan.vpp", {"num-virtual-stages-per-pipeline-rank"});
  job.claims.derive("plan.vpp", *chunk, Basis::written, [value = *chunk, empty_slots](const Scenario& s) {
    const int64_t round = value.integer(1, kMaxLayers) * s.plan.pp;
    const int64_t slots = s.model.layers + empty_slots;
    if (s.plan.pp > 1 && slots % round != 0) {
      value.reject(fmt::format("{} layers over {} stages do not divide into such chunks", slots, s.plan.pp));
    }
    return s.plan.pp == 1 ? 1 : std::max<int64_t>(1, slots / round);
  });
}

/// The layers in each of so many chunks. None if the slots do not divide, as after an option has changed the stages.
std::vector<int> deal(const EmptySlots& dealt, int64_t count) {
  if (count == 1 || dealt.slots % count != 0) return {};
  std::vector<int> chunks(count, static_cast<int>(dealt.slots / count));
  for (const int64_t slot : dealt.empty) --chunks[slot / (dealt.slots / count)];
  return chunks;
}

void read_dealt_slots(MegatronJob& job, const EmptySlots& dealt) {
  const char* name = job.find({"noop-layers"}) ? "noop-layers"
                     : dealt.empty.contains(0) ? "account-for-embedding-in-pipeline-split"
                                               : "account-for-loss-in-pipeline-split";
  if (dealt.slots > 2 * kMaxLayers)
    Claims::with_text(job.place("num-layers"), dealt.slots).reject("this is too many layers");
  job.claims.derive_text("plan.stage_layers", job.place(name), Basis::written, [dealt](const Scenario& s) {
    const std::vector<int> chunks = deal(dealt, int64_t{s.plan.pp} * chunks_per_stage(s.plan));
    const bool is_its_model = dealt.slots - std::ssize(dealt.empty) == s.model.layers;
    return chunks.empty() || !is_its_model ? "" : stage_layers_text(chunks, s.plan);
  });
}

/// MindSpeed's chunks are all as long, so the shorter ones end in layers that do nothing.
void write_empty_layers(OptionWriter& w, const std::vector<int>& chunks) {
  const int longest = std::ranges::max(chunks);
  std::vector<int> empty;
  for (int slot = 0; slot < longest * std::ssize(chunks); ++slot) {
    if (slot % longest >= chunks[slot / longest]) empty.push_back(slot);
  }
  w.add("num-layers", longest * chunks.size());
  if (w.scenario.plan.vpp > 1) w.add("num-layers-per-virtual-pipeline-stage", longest);
  w.add("noop-layers", fmt::format("{}", fmt::join(empty, ",")));
}

void read_pipeline_schedule(MegatronJob& job) {
  const auto method = job.known({"schedules-method"});
  if (!method) return;
  if (method->scalar != "dualpipev") method->reject("expected dualpipev");
  job.imply_on_ascend("plan.schedule", "schedules-method", "dualpipev");
  // Only the linear layers of --moe-fb-overlap can put their weight gradients off.
  if (job.has({"dualpipev-dw-detach"}) && job.has({"moe-fb-overlap"}))
    job.imply_on_ascend("plan.defer_weight_gradients", "dualpipev-dw-detach", "true");
}

std::string layout_text(const std::vector<int>& chunks, int64_t mtp_layers) {
  Names parts;
  for (const int layers : chunks) parts.push_back(layers == 0 ? "" : fmt::format("t*{}", layers));
  return fmt::format("E{}{}L", fmt::join(parts, "|"), std::string(mtp_layers, 'm'));
}

}  // namespace

void read_megatron_pipeline(MegatronJob& job) {
  read_pipeline_schedule(job);
  const EmptySlots dealt = read_empty_slots(job);
  if (const auto layout = job.known({"pipeline-model-parallel-layout"})) {
    if (job.find({"noop-layers"})) job.leave_out("noop-layers", Difference::other_job, "empties a layout's layers");
    return read_layout(job, *layout);
  }
  read_chunk_count(job, std::ssize(dealt.empty));
  if (!dealt.empty.empty()) return read_dealt_slots(job, dealt);
  job.take("plan.stage_layers", {"num-layer-list"});
  read_end_stages(job);
}

void write_pipeline(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  const ModelShape& model = w.scenario.model;
  const std::vector<int> chunks = layers_by_chunk(plan, model.layers);
  const bool is_even = std::ranges::count(chunks, chunks[0]) == std::ssize(chunks);
  const bool is_by_stage = chunks_per_stage(plan) == 1 && std::ranges::min(chunks) > 0;
  w.put("plan.pp");
  if (plan.schedule == PipelineSchedule::dualpipev) w.add("schedules-method", "dualpipev");
  w.add_if(plan.schedule == PipelineSchedule::dualpipev && plan.defer_weight_gradients, "dualpipev-dw-detach");
  // MindSpeed-LLM wants more than the first dense layers in an even share of --num-layers, whatever a list says.
  const bool is_share_dense = std::ssize(model.dense_layers) >= model.layers / plan.pp;
  if (w.npu && !is_even && (!is_by_stage || is_share_dense)) return write_empty_layers(w, chunks);
  w.add("num-layers", model.layers);
  if (is_even) {
    if (plan.vpp > 1) w.add("num-layers-per-virtual-pipeline-stage", chunks[0]);
  } else if (w.npu) {
    w.add("num-layer-list", fmt::format("{}", fmt::join(chunks, ",")));
  } else if (is_by_stage && std::all_of(chunks.begin() + 1, chunks.end() - 1, [&](int n) { return n == chunks[1]; })) {
    w.add("decoder-first-pipeline-num-layers", chunks.front());
    w.add("decoder-last-pipeline-num-layers", chunks.back());
  } else {
    w.add("pipeline-model-parallel-layout", layout_text(chunks, model.mtp_layers));
  }
}

}  // namespace shardlab::frameworks
