#include "app/report/kernel_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "app/report/json/json_parts.h"
#include "app/report/text/layout.h"
#include "core/units.h"
#include "io/document.h"

namespace shardlab::report {
namespace {

using Json = nlohmann::ordered_json;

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

struct Roofline {
  Roofline(const CardSpec& card, const KernelStage& stage)
      : flops_per_byte(stage.cost.flops / stage.cost.hbm_bytes),
        ridge_flops_per_byte(stage.peak_flops / card.compute.hbm_bytes_per_s),
        roof_flops(std::min(stage.peak_flops, flops_per_byte * card.compute.hbm_bytes_per_s)),
        reached_flops(stage.cost.flops / stage.cost.seconds) {}

  [[nodiscard]] const char* side() const { return flops_per_byte < ridge_flops_per_byte ? "memory" : "compute"; }

  double flops_per_byte;
  double ridge_flops_per_byte;
  double roof_flops;
  double reached_flops;
};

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

Json tiling_json(const KernelCost& cost, int tile_dimensions) {
  return {{"tile", tile_text(cost.tile, tile_dimensions)},
          {"time_s", cost.seconds},
          {"limit", kUnitNames.at(limit_of(cost))},
          {"tiles", static_cast<int64_t>(cost.tiles)},
          {"waves", static_cast<int64_t>(cost.waves)}};
}

Json stage_json(const CardSpec& card, const KernelStage& stage) {
  const KernelCost& cost = stage.cost;
  const Roofline roofline(card, stage);
  Json json = {{"name", stage.name}};
  json.update(tiling_json(cost, stage.tile_dimensions));
  json["flops"] = cost.flops;
  json["hbm_bytes"] = cost.hbm_bytes;
  json["roofline"] = {{"side", roofline.side()},
                      {"flops_per_byte", roofline.flops_per_byte},
                      {"ridge_flops_per_byte", roofline.ridge_flops_per_byte},
                      {"roof_flops_per_s", roofline.roof_flops},
                      {"reached_flops_per_s", roofline.reached_flops}};
  for (std::size_t unit = 0; unit < cost.busy_s.size(); ++unit) {
    json["busy_s"][std::string(kUnitNames.at(unit))] = cost.busy_s.at(unit);
  }
  const BufferBytes capacities = buffer_capacities(card.compute.cores);
  for (std::size_t buffer = 0; buffer < capacities.size(); ++buffer) {
    json["buffers"][std::string(kBufferNames.at(buffer))] = {{"used_bytes", cost.buffer_bytes.at(buffer)},
                                                             {"size_bytes", capacities.at(buffer)}};
  }
  return json;
}

Json host_json(const HostCheck& host) {
  Json json = {{"computed", host.computed}, {"time_s", host.seconds},      {"passed", host.passed()},
               {"error", host.error},       {"tolerance", host.tolerance}, {"checked_values", host.checked_values},
               {"accumulation", nullptr}};
  if (host.accumulation) {
    json["accumulation"] = {{"terms", host.accumulation->terms},
                            {"fp16_error", host.accumulation->fp16_error},
                            {"fp32_error", host.accumulation->fp32_error}};
  }
  return json;
}

}  // namespace

double total_seconds(const std::vector<KernelStage>& stages) {
  double seconds = 0;
  for (const KernelStage& stage : stages) seconds += stage.cost.seconds;
  return seconds;
}

std::string tile_text(const Tile& tile, int dimensions) {
  std::string text = std::to_string(tile.m);
  if (dimensions > 1) text += fmt::format("x{}", tile.n);
  if (dimensions > 2) text += fmt::format("x{}", tile.k);
  if (tile.k_splits > 1) text += fmt::format("x{}", tile.k_splits);
  return text;
}

std::string kernel_text(const CardSpec& card, const KernelReport& report) {
  std::string text = fmt::format("{}, {}, {}\n", report.kind, report.shape, name_of(report.dtype));
  text +=
      labelled("card", {printable(card.name), fmt::format("{:.3g}% of its nominal clock", 100 * report.options.clock),
                        report.options.double_buffer ? "double-buffered" : "single-buffered"});
  text += labelled("emulated", {microseconds(total_seconds(report.stages)) + " on the card",
                                microseconds(card.host_launch_s * static_cast<double>(report.stages.size())) +
                                    " for its host to launch"});
  if (report.fused_s && report.unfused_s) {
    text +=
        labelled("fusion", {microseconds(*report.fused_s) + " fused", microseconds(*report.unfused_s) + " unfused"});
  }
  for (const KernelStage& stage : report.stages) text += stage_text(card, stage);
  if (!report.ranking.empty()) text += ranking_text(report);
  if (report.host) text += host_text(*report.host);
  return text;
}

std::string kernel_json(const CardSpec& card, const KernelReport& report) {
  Json emulated = {{"time_s", total_seconds(report.stages)},
                   {"host_launch_s", card.host_launch_s * static_cast<double>(report.stages.size())}};
  if (report.fused_s) emulated["fused_s"] = *report.fused_s;
  if (report.unfused_s) emulated["unfused_s"] = *report.unfused_s;
  for (const KernelStage& stage : report.stages) emulated["kernels"].push_back(stage_json(card, stage));
  for (const KernelCost& cost : report.ranking) {
    emulated["tilings"].push_back(tiling_json(cost, report.stages.front().tile_dimensions));
  }
  const Json document = {{"schema", 1},
                         {"kind", report.kind},
                         {"shape", report.shape},
                         {"dtype", name_of(report.dtype)},
                         {"card", card.name},
                         {"clock", report.options.clock},
                         {"double_buffer", report.options.double_buffer},
                         {"emulated", emulated},
                         {"host", report.host ? host_json(*report.host) : Json()}};
  return written(document);
}

}  // namespace shardlab::report
