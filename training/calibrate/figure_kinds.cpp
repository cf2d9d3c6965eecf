#include <fmt/core.h>

#include "training/calibrate/figures.h"

namespace shardlab::calibrate {
namespace {

template <double FrameworkTime::*Member>
double* profile(Machine& machine) {
  return &(machine.framework.time.*Member);
}

template <double ComputeSpec::*Member>
double* compute(Machine& machine) {
  return &(machine.cluster.card.compute.*Member);
}

template <std::size_t Index>
double* link_rate(Machine& machine) {
  std::vector<CardLinkSpec>& links = machine.cluster.card.card_links;
  return Index < links.size() ? &links[Index].bytes_per_s : nullptr;
}

double* startup(Machine& machine) { return &machine.cluster.card.collectives.startup_s; }
double* network_efficiency(Machine& machine) { return &machine.cluster.card.network.efficiency; }

}  // namespace

std::span<const FigureKind> figure_kinds() {
  using enum Owner;
  using enum MeasurementKind;
  using enum Unit;
  using T = FrameworkTime;
  using C = ComputeSpec;
  // clang-format off
  static const std::vector<FigureKind> kinds = {
    // name, owner, key, field, fitted to, unit, lower, upper, neutral, prior width
    {"gemm_efficiency", card, "compute.gemm_efficiency", compute<&C::gemm_efficiency>, {gemm}, ratio, 0.2, 1, 1, 0.2},
    {"sustained_clock", card, "compute.sustained_clock", compute<&C::sustained_clock>, {run}, ratio, 0.6, 1, 1, 0.1},
    {"attention_efficiency", card, "compute.attention_efficiency", compute<&C::attention_efficiency>, {run}, ratio, 0.1, 1, 1, 0.2},
    {"link_rate", link, "card_links.0.rate", link_rate<0>, {collective}, bytes_per_s, 1e8, 1e13, 0, 0.4},
    {"outer_link_rate", link, "card_links.1.rate", link_rate<1>, {collective}, bytes_per_s, 1e8, 1e13, 0, 0.4},
    {"startup", link, "collectives.startup", startup, {collective}, seconds, 0, 1e-3, 0, 20e-6},
    {"network_efficiency", link, "network.efficiency", network_efficiency, {collective, run}, ratio, 0.2, 1, 1, 0.2},
    {"gemm_speed", framework, "time.gemm_speed", profile<&T::gemm_speed>, {run}, ratio, 0.4, 1.25, 1, 0.2},
    {"attention_speed", framework, "time.attention_speed", profile<&T::attention_speed>, {run}, ratio, 0.25, 2, 1, 0.3},
    {"vector_speed", framework, "time.vector_speed", profile<&T::vector_speed>, {run}, ratio, 0.2, 2, 1, 0.4},
    {"update_speed", framework, "time.update_speed", profile<&T::update_speed>, {run}, ratio, 0.1, 2, 1, 0.5},
    {"collective_speed", framework, "time.collective_speed", profile<&T::collective_speed>, {run}, ratio, 0.25, 1.3, 1, 0.3},
    {"launch_scale", framework, "time.launch_scale", profile<&T::launch_scale>, {run}, ratio, 0.1, 20, 1, 0.8},
    {"overlap_slowdown", framework, "time.overlap_slowdown", profile<&T::overlap_slowdown>, {run}, share, 0, 1, 0, 0.2},
    {"micro_batch_host_s", framework, "time.micro_batch_host_s", profile<&T::micro_batch_host_s>, {run}, seconds, 0, 0.1, 0, 5e-3},
    {"step_host_s", framework, "time.step_host_s", profile<&T::step_host_s>, {run}, seconds, 0, 1, 0, 30e-3},
  };
  // clang-format on
  return kinds;
}

std::string FigureKind::format(double value) const {
  if (unit == Unit::bytes_per_s) return fmt::format("{:.4g} GB/s", value / 1e9);
  if (unit != Unit::seconds) return fmt::format("{:.3g}", value);
  return value > 0 && value < 1e-3 ? fmt::format("{:.3g} us", value * 1e6) : fmt::format("{:.4g} ms", value * 1e3);
}

double FigureKind::parse(const Value& value) const {
  if (unit == Unit::bytes_per_s) return value.bytes_per_s();
  return unit == Unit::seconds ? value.seconds() : value.number(0, 1e6);
}

}  // namespace shardlab::calibrate
