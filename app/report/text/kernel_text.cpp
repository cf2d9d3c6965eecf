#include <fmt/core.h>

#include <algorithm>

#include "app/report/text/layout.h"
#include "app/report/text/text.h"
#include "core/units.h"
#include "io/document.h"

namespace shardlab::report {
namespace {

using namespace microbench;

constexpr std::size_t kRankedInText = 10;
constexpr std::array<const char*, kUnitNames.size()> kUnitLabels = {"launch", "HBM",    "copy-in from L2", "L1 to L0",
                                                                    "cube",   "vector", "copy-out"};

std::size_t limit_of(const KernelCost& cost) { return static_cast<std::size_t>(cost.limit()); }
std::string tflops(double flops_per_s) { return fmt::format("{:.4g}", flops_per_s / 1e12); }

/// Kernels are compared to the microsecond, where steps are not.
std::string microseconds(double seconds) { return fmt::format("{:.1f} us", seconds * 1e6); }

/// The busiest unit, and any other that would take its place at once if it were relieved.
std::vector<std::string> limits_of(const KernelCost& cost) {
  constexpr double kLevel = 0.98;
  const std::size_t busiest = limit_of(cost);
  std::vector<std::string> labels = {kUnitLabels.at(busiest)};
  for (std::size_t unit = 0; unit < cost.busy_s.size(); ++unit) {
    if (unit == busiest || cost.busy_s.at(unit) < kLevel * cost.busy_s.at(busiest)) continue;
    labels.push_back(fmt::format("level with {}", kUnitLabels.at(unit)));
  }
  return labels;
}

std::string stage_text(const CardSpec& card, const KernelStage& stage) {
  const KernelCost& cost = stage.cost;
  const Roofline roofline(card, stage);
  std::string text = fmt::format("\n{} (emulated)\n", stage.name);
  text += labelled("time", {microseconds(cost.seconds), tflops(roofline.reached_flops) + " TFLOPS",
                            fmt::format("{:.0f} GB/s of HBM", cost.hbm_bytes / cost.seconds / 1e9)});
  text += labelled("limited by", limits_of(cost));
  text += labelled("tile", {tile_text(cost.tile, stage.tile_dimensions),
                            counted(static_cast<long long>(cost.tiles), "tile") + " in " +
                                counted(static_cast<long long>(cost.waves), "wave")});
  text +=
      labelled("roofline",
               {fmt::format("{:.4g} FLOP a byte", roofline.flops_per_byte),
                fmt::format("on the {} side of the ridge at {:.3g}", roofline.side(), roofline.ridge_flops_per_byte),
                fmt::format("{} of the roof of {} TFLOPS", whole_percent(roofline.reached_flops / roofline.roof_flops),
                            tflops(roofline.roof_flops))});
  std::vector<Row> units = {{"unit", "busy", "of the time"}};
  for (std::size_t unit = 0; unit < cost.busy_s.size(); ++unit) {
    const double busy_s = cost.busy_s.at(unit);
    if (busy_s > 0) units.push_back({kUnitLabels.at(unit), microseconds(busy_s), whole_percent(busy_s / cost.seconds)});
  }
  std::vector<Row> buffers = {{"buffer", "used", "size", "full"}};
  const BufferBytes capacities = buffer_capacities(card.compute.cores);
  for (std::size_t buffer = 0; buffer < capacities.size(); ++buffer) {
    const int64_t used = cost.buffer_bytes.at(buffer);
    if (used == 0) continue;
    buffers.push_back({std::string(kBufferNames.at(buffer)), format_bytes(used), format_bytes(capacities.at(buffer)),
                       whole_percent(static_cast<double>(used) / static_cast<double>(capacities.at(buffer)))});
  }
  return text + "\n" + table(units, "lrr") + "\n" + table(buffers, "lrrr");
}

std::string ranking_text(const KernelReport& report) {
  const std::size_t shown = std::min(report.ranking.size(), kRankedInText);
  std::vector<Row> rows = {{"tile", "time", "over the best", "waves", "limited by"}};
  for (std::size_t rank = 0; rank < shown; ++rank) {
    const KernelCost& cost = report.ranking[rank];
    rows.push_back({tile_text(cost.tile, report.stages.front().tile_dimensions), microseconds(cost.seconds),
                    percent_over(cost.seconds, report.ranking.front().seconds), fmt::format("{:.0f}", cost.waves),
                    kUnitLabels.at(limit_of(cost))});
  }
  return fmt::format("\nTilings, the best {} of {} that fit (emulated)\n{}", shown, report.ranking.size(),
                     table(rows, "lrrrl"));
}

std::string host_text(const HostCheck& host) {
  std::string text = "\nOn this host's CPU, with its own tiles (measured)\n";
  text += labelled("computed", {host.computed + " in " + format_seconds(host.seconds)});
  text += labelled("check", {host.passed() ? "passed" : "FAILED",
                             fmt::format("error {:.1e} in {} against double precision", host.error,
                                         counted(host.checked_values, "value")),
                             fmt::format("{:.1e} allowed", host.tolerance)});
  if (!host.accumulation) return text + labelled("sums", {"none, so the accumulator's type does not matter"});
  return text + labelled("sums", {fmt::format("of up to {}", counted(host.accumulation->terms, "term")),
                                  fmt::format("error {:.1e} accumulated in fp16", host.accumulation->fp16_error),
                                  fmt::format("{:.1e} in fp32", host.accumulation->fp32_error)});
}

}  // namespace

std::string kernel_text(const KernelRequest& request, const KernelReport& report) {
  std::string text = fmt::format("{}, {}, {}\n", request.name, report.shape, name_of(request.dtype));
  text += labelled(
      "card", {printable(request.card.name), fmt::format("{:.3g}% of its nominal clock", 100 * request.options.clock),
               request.options.double_buffer ? "double-buffered" : "single-buffered"});
  text += labelled("emulated", {microseconds(total_seconds(report.stages)) + " on the card",
                                microseconds(request.card.host_launch_s * static_cast<double>(report.stages.size())) +
                                    " for its host to launch"});
  if (report.fused_s && report.unfused_s) {
    text +=
        labelled("fusion", {microseconds(*report.fused_s) + " fused", microseconds(*report.unfused_s) + " unfused"});
  }
  for (const KernelStage& stage : report.stages) text += stage_text(request.card, stage);
  if (!report.ranking.empty()) text += ranking_text(report);
  if (report.host) text += host_text(*report.host);
  return text;
}

}  // namespace shardlab::report
