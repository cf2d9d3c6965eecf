#include <fmt/format.h>

#include "app/report/text/sections.h"
#include "core/units.h"
#include "io/document.h"

namespace shardlab::report {
namespace {

constexpr std::array kBoundTexts = {"reading HBM", "arithmetic", "the links", "the host and launches"};

std::string rate_text(double tokens_per_s) {
  return fmt::format(fmt::runtime(tokens_per_s < 10 ? "{:.2g} tokens/s" : "{:.0f} tokens/s"), tokens_per_s);
}

Names job_items(const Scenario& job) {
  Names items = {fmt::format("{} of {}", counted(job.decode.batch, "request"), counted(job.decode.context, "token")),
                 std::string(name_of(job.precision.dtype))};
  if (job.decode.weights != Quantization::none) items.push_back(fmt::format("{} weights", name_of(job.decode.weights)));
  for (const auto& [name, size] : {std::pair{"tp", job.plan.tp}, {"ep", job.plan.ep}, {"pp", job.plan.pp}}) {
    if (size > 1) items.push_back(fmt::format("{} {}", name, size));
  }
  items.emplace_back(job.decode.uses_graph ? "as one graph" : "op by op");
  return items;
}

Names speed_items(const DecodeEstimate& estimate) {
  const Scenario& job = estimate.job;
  Names items = {format_seconds(estimate.step_s) + " a step", rate_text(1 / estimate.step_s) + " for each request"};
  if (job.decode.batch > 1) items.push_back(rate_text(estimate.tokens_per_s) + " for the batch");
  if (job.replicas() > 1)
    items.push_back(
        fmt::format("{} on {} replicas", rate_text(estimate.tokens_per_s * job.replicas()), job.replicas()));
  return items;
}

Names room_items(const DecodeEstimate& estimate) {
  const Decoding& decode = estimate.job.decode;
  Names items;
  if (estimate.largest_batch > 0)
    items.push_back(
        fmt::format("{} of {}", counted(estimate.largest_batch, "request"), counted(decode.context, "token")));
  if (estimate.longest_context > 0)
    items.push_back(
        fmt::format("{} of {}", counted(decode.batch, "request"), counted(estimate.longest_context, "token")));
  if (items.size() == 2) items[1] = "or " + items[1];
  return items.empty() ? Names{"nothing; raise --tp or --pp, or try --weights int8"} : items;
}

}  // namespace

std::string decoding_lines(const DecodeEstimate& estimate) {
  Names alone;
  for (std::size_t i = 0; i < kBoundTexts.size(); ++i) {
    if (const double seconds = estimate.bound_s.at(i); seconds > 0)
      alone.push_back(fmt::format("{} {}", kBoundTexts.at(i), format_seconds(seconds)));
  }
  const MemoryBytes& memory = estimate.memory;
  const double hbm_bytes_per_s = estimate.job.cluster.card.compute.hbm_bytes_per_s;
  return labelled("speed", speed_items(estimate)) +
         labelled("bound by", {kBoundTexts.at(static_cast<std::size_t>(estimate.bound))}) +
         labelled("each alone", alone) +
         labelled("ceiling", {rate_text(estimate.ceiling_tokens_per_s),
                              fmt::format("as a step moves {:.3g} GB through HBM at {:.3g} TB/s",
                                          static_cast<double>(estimate.read_bytes) / 1e9, hbm_bytes_per_s / 1e12)}) +
         labelled("peak HBM",
                  {fmt::format("{} of {} on the fullest card", format_bytes(memory.peak_reserved),
                               format_bytes(memory.budget)),
                   "weights " + format_bytes(memory.weights), "cache " + format_bytes(estimate.kv_cache_bytes)}) +
         labelled("room for", room_items(estimate));
}

std::string decode_text(const DecodeEstimate& estimate, const std::optional<DecodeCheck>& check) {
  const Scenario& job = estimate.job;
  std::string text =
      estimate.fits ? "Fits. Emulated figures:\n" : "Does not fit. Emulated figures, if HBM had no limit:\n";
  text += decoding_lines(estimate) +
          labelled("accuracy", {"no measured run backs this time", "which is an ideal server's, with no prefill"});
  text += fmt::format("\nThe job: {} ({} parameters) on {}", printable(job.model.name),
                      format_count(estimate.parameters), cluster_text(job.cluster)) +
          labelled("decoding", job_items(job));
  for (const std::string& note : estimate.notes) text += labelled("note", {note});
  if (!check) return text;
  return text + (check->is_miniature ? "\nMiniature, really decoded:\n" : "\nReally decoded:\n") +
         labelled("logits", {fmt::format("{} the whole forward pass over {}", check->agrees ? "match" : "DIFFER from",
                                         counted(check->tokens, "token")),
                             fmt::format("to {:.1e} of the largest", check->error)});
}

}  // namespace shardlab::report
