#include "app/report/json/json_parts.h"

namespace shardlab::report {
namespace {

using namespace microbench;

Json tiling_json(const KernelCost& cost, int tile_dimensions) {
  return {{"tile", tile_text(cost.tile, tile_dimensions)},
          {"time_s", cost.seconds},
          {"limit", kUnitNames.at(static_cast<std::size_t>(cost.limit()))},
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

Json accumulation_json(const HostCheck::Accumulation& sums) {
  return {{"terms", sums.terms}, {"fp16_error", sums.fp16_error}, {"fp32_error", sums.fp32_error}};
}

Json host_json(const HostCheck& host) {
  Json json = {{"computed", host.computed}, {"time_s", host.seconds},      {"passed", host.passed()},
               {"error", host.error},       {"tolerance", host.tolerance}, {"checked_values", host.checked_values}};
  json["accumulation"] = or_null(host.accumulation, accumulation_json);
  return json;
}

}  // namespace

std::string kernel_json(const KernelRequest& request, const KernelReport& report) {
  Json emulated = {{"time_s", total_seconds(report.stages)},
                   {"host_launch_s", request.card.host_launch_s * static_cast<double>(report.stages.size())}};
  if (report.fused_s) emulated["fused_s"] = *report.fused_s;
  if (report.unfused_s) emulated["unfused_s"] = *report.unfused_s;
  for (const KernelStage& stage : report.stages) emulated["kernels"].push_back(stage_json(request.card, stage));
  for (const KernelCost& cost : report.ranking) {
    emulated["tilings"].push_back(tiling_json(cost, report.stages.front().tile_dimensions));
  }
  return printed({{"kind", request.name},
                  {"shape", report.shape},
                  {"dtype", name_of(request.dtype)},
                  {"card", request.card.name},
                  {"clock", request.options.clock},
                  {"double_buffer", request.options.double_buffer},
                  {"emulated", emulated},
                  {"host", or_null(report.host, host_json)}});
}

}  // namespace shardlab::report
