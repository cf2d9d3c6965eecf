#include "frameworks/emit.h"

#include "core/errors.h"
#include "frameworks/formats.h"
#include "frameworks/scenario_file.h"
#include "io/document.h"
#include "scenario/files/usual_framework.h"
#include "scenario/rules/launches.h"

namespace shardlab {
namespace {

Names format_names() { return {"megatron", "mindspeed", "deepspeed", "llamafactory", "scenario"}; }

}  // namespace

EmitFormat emit_format(const std::string& name) {
  return static_cast<EmitFormat>(
      Value{.kind = Value::Kind::scalar, .scalar = name, .origin = "--emit"}.choice(format_names()));
}

std::string profile_of(EmitFormat format) {
  if (format == EmitFormat::scenario) return Framework().name;
  return format == EmitFormat::llamafactory ? "transformers" : format_names()[static_cast<std::size_t>(format)];
}

std::optional<std::string> emit_fault(const Scenario& scenario, EmitFormat format) {
  if (format == EmitFormat::scenario) return std::nullopt;
  auto lacking = format == EmitFormat::deepspeed      ? frameworks::deepspeed_fault(scenario)
                 : format == EmitFormat::llamafactory ? frameworks::llamafactory_fault(scenario)
                                                      : frameworks::megatron_fault(scenario, format);
  if (!lacking) lacking = lacking_extras(scenario, shipped_framework(profile_of(format)));
  if (!lacking) return std::nullopt;
  return fmt::format("the {} format cannot express {}", format_names()[static_cast<std::size_t>(format)], *lacking);
}

Emitted emit(const Scenario& scenario, EmitFormat format, const Names& sources, const Names& overrides) {
  if (const auto fault = emit_fault(scenario, format)) refuse("{}", *fault);
  if (format == EmitFormat::scenario) return {emitting::planned_yaml(scenario)};
  const frameworks::Inputs inputs{sources, overrides};
  if (format == EmitFormat::llamafactory) return frameworks::llamafactory_file(scenario, inputs);
  return format == EmitFormat::deepspeed ? frameworks::deepspeed_config(scenario, inputs)
                                         : frameworks::megatron_script(scenario, format, inputs);
}

}  // namespace shardlab
