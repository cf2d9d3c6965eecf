#include "app/report/html/sections.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/units.h"
#include "training/api/describe.h"
#include "training/predict/time/card_clock.h"

namespace shardlab::report {
namespace {

std::string name_of_stage(const StepPicture& picture, int stage) {
  return picture.stages.size() == 1 ? "every card" : fmt::format("stage {}", stage);
}

void add_memory(Page& page, const Scenario& scenario, const StepPicture& picture) {
  const MemoryCurve& curve = picture.stages[picture.fullest_stage].memory;
  const Occupancy& peak = curve.peak();
  page.section("Where the memory goes", Origin::emulated);
  const int64_t spare_bytes = curve.budget_bytes - peak.allocated_bytes;
  page.paragraph(fmt::format("In a step, tensors take up to {} of the {} that the allocator may use: {} {}.{}",
                             format_bytes(peak.allocated_bytes), format_bytes(curve.budget_bytes),
                             format_bytes(std::abs(spare_bytes)),
                             spare_bytes < 0 ? "too much, so the chart is of a card with no limit" : "to spare",
                             scenario.train.is_ragged() ? " Every sample is taken to be the longest." : ""));
  page.chart(memory_chart(
      "HBM of " + name_of_stage(picture, picture.fullest_stage) + (picture.stages.size() > 1 ? ", the fullest" : ""),
      picture));
  std::vector<Row> rows = {{"Largest at the peak", "owner", "copies", "size", "share"}};
  for (const MemoryHolder& holder : picture.holders) {
    rows.push_back({holder.tensor, holder.owner, std::to_string(holder.count), format_bytes(holder.bytes),
                    percent(static_cast<double>(holder.bytes) / static_cast<double>(peak.allocated_bytes))});
  }
  page.table(rows, "llrrr");
}

void add_time(Page& page, const StepPicture& picture) {
  page.section("Where the time goes", Origin::emulated);
  std::vector<std::string> names;
  const std::pair<std::string, Window> whole = {"Whole step", {0, picture.step_s}};
  Lanes pipeline{picture.stages.size() > 1 ? "The pipeline" : "The passes", {}, {whole}};
  for (const StagePicture& stage : picture.stages) {
    names.push_back(name_of_stage(picture, static_cast<int>(names.size())));
    pipeline.tracks.push_back({names.back(), stage.passes.slices});
  }
  Window folded{picture.step_s, 0};
  for (const Track& track : pipeline.tracks) {
    const auto fold = std::ranges::find(track.slices, Activity::folded, &Slice::activity);
    if (fold != track.slices.end())
      folded = {std::min(folded.start_s, fold->start_s), std::max(folded.end_s, fold->end_s)};
  }
  if (folded.end_s > 0)
    pipeline.views = {{"Start", {0, folded.start_s}}, {"End", {folded.end_s, picture.step_s}}, whole};
  page.chart(
      parts_chart("What the compute stream does or waits for", names, mapped(picture.stages, &StagePicture::parts)));
  page.chart(pipeline);

  const StagePicture& busiest = picture.stages[picture.busiest_stage];
  Lanes streams{"The streams of " + names[picture.busiest_stage] + ", inside the passes", busiest.streams};
  if (picture.detail != Detail::update_only)
    streams.views = {{"Last backward pass", busiest.last_pass}, {"First forward pass", busiest.first_pass}};
  streams.views.emplace_back("Update", busiest.update);
  if (picture.detail == Detail::every_pass) streams.views.push_back(whole);
  page.chart(streams);
  page.paragraph("A transfer is hidden where the compute stream works above it, and exposed where that stream waits.");
}

void add_links(Page& page, const StepPicture& picture) {
  const NodeLoads& node = picture.node;
  page.section("What the links carry", Origin::emulated);
  page.paragraph(
      "A link's load is the share of the step that it would need, at its full rate, for its busier direction. Faint "
      "ones are under 0.1%.");
  page.figure(fmt::format("The node of cards {} to {}", node.first_card, node.first_card + node.cards - 1),
              chart_spec(node, picture.step_s));
  std::vector<Row> rows = {{"Link", "in use", "rate, one way", "the busiest carries", "its load"}};
  for (const LinkLoad& first : node.links) {
    if (std::ranges::any_of(rows, [&](const Row& row) { return row[0] == first.name; })) continue;
    std::vector<LinkLoad> alike;
    std::ranges::copy_if(node.links, std::back_inserter(alike),
                         [&](const LinkLoad& link) { return link.name == first.name; });
    const LinkLoad busiest = std::ranges::max(alike, {}, &LinkLoad::busy_s);
    rows.push_back({first.name, fmt::format("{} of {}", std::ranges::count_if(alike, &LinkLoad::bytes), alike.size()),
                    fmt::format("{:.1f} GB/s", busiest.bytes_per_s / 1e9), format_bytes(busiest.bytes),
                    percent(busiest.busy_s() / picture.step_s)});
  }
  page.table(rows, "lrrrr");
}

}  // namespace

std::string subject_of(const Scenario& scenario) {
  return fmt::format("{} on {} × {}", scenario.model.name, scenario.cluster.cards, scenario.cluster.card.name);
}

std::string bottleneck_of(const Estimate& estimate, const std::string& whose) {
  return fmt::format("The bottleneck{} is {:c}{}", whose.empty() ? "" : " of " + whose,
                     std::tolower(estimate.bottleneck.at(0)), estimate.bottleneck.substr(1));
}

std::vector<Headline> estimate_headlines(const Estimate& estimate) {
  return {
      {format_seconds(estimate.step_s), "emulated step time"},
      {fmt::format("{:.0f}", estimate.tokens_per_s_per_card), "tokens/s a card"},
      {percent(estimate.mfu), "MFU"},
      {format_bytes(estimate.memory.peak_reserved), "peak HBM, of " + format_bytes(estimate.memory.budget) +
                                                        (estimate.too_close_to_call ? ": too close to call" : "")},
      {estimate.likely_error ? whole_percent(estimate.likely_error->step_mean) : "unknown", "likely error in time"}};
}

Bars parts_chart(const std::string& title, const std::vector<std::string>& names, const std::vector<StepParts>& parts) {
  const TimeUnit unit(total_seconds(std::ranges::max(parts, {}, total_seconds)));
  Bars bars{title, unit.axis("time"), names};
  for (const auto& [part, activity] : {std::pair{&StepParts::compute_s, Activity::backward},
                                       {&StepParts::recompute_s, Activity::recompute},
                                       {&StepParts::exposed_comm_s, Activity::exposed_comm},
                                       {&StepParts::bubble_s, Activity::bubble},
                                       {&StepParts::host_s, Activity::host},
                                       {&StepParts::update_s, Activity::update}}) {
    bars.parts.push_back(
        {std::string(part == &StepParts::compute_s ? "compute" : name_of(activity)), colour_of(activity)});
    for (const StepParts& row : parts) bars.parts.back().values.push_back(row.*part / unit.seconds);
  }
  return bars;
}

Plot memory_chart(const std::string& title, const StepPicture& picture) {
  const MemoryCurve& curve = picture.stages[picture.fullest_stage].memory;
  const TimeUnit unit(picture.step_s);
  Plot plot{title, {unit.axis("time in the step")}, {"HBM (GiB, emulated)", Scale::from_zero}};
  const auto add = [&](std::string_view name, Colour colour, Stroke stroke, const auto& bytes_of) {
    Series& series = plot.series.emplace_back(Series{std::string(name), colour, stroke});
    const double bin_length = picture.step_s / unit.seconds / static_cast<double>(curve.bins.size() - 1);
    for (const Occupancy& bin : curve.bins)
      series.points.push_back({static_cast<double>(series.points.size()) * bin_length, in_gib(bytes_of(bin))});
  };
  for (const auto& [owner, colour] : {std::pair{Owner::weights, Colour::blue},
                                      {Owner::optimizer, Colour::green},
                                      {Owner::gradients, Colour::orange},
                                      {Owner::activations, Colour::sky},
                                      {Owner::buffers, Colour::purple}}) {
    add(name_of(owner), colour, Stroke::stacked_area,
        [index = static_cast<int>(owner)](const Occupancy& bin) { return bin.owned_bytes[index]; });
  }
  add("reserved", Colour::black, Stroke::dotted, [](const Occupancy& bin) { return bin.reserved_bytes; });
  add("budget", Colour::vermilion, Stroke::dashed, [&](const Occupancy& /*bin*/) { return curve.budget_bytes; });
  plot.height_px = 340;
  return plot;
}

void add_unmodelled(Page& page, const Scenario& scenario) {
  for (const std::string& sentence : unmodelled_sentences(scenario)) page.paragraph("Not modelled: " + sentence + ".");
}

void add_step_and_scenario(Page& page, const Scenario& scenario, const StepPicture& picture, const Names& notes,
                           const std::string& command, const std::string& yaml) {
  add_memory(page, scenario, picture);
  add_time(page, picture);
  add_links(page, picture);
  page.section("The scenario");
  for (const std::string& note : notes) page.paragraph("Note: " + note);
  page.paragraph(fmt::format("To reproduce this page, save the text below as job.yaml and run: shardlab {}", command));
  page.verbatim(yaml);
}

}  // namespace shardlab::report
