#include "scenario/emit.h"

#include "core/errors.h"
#include "scenario/document.h"
#include "scenario/emit/formats.h"
#include "scenario/emit/scenario_file.h"

namespace shardlab {
namespace {

Names format_names() { return {"megatron", "mindspeed", "deepspeed", "scenario"}; }

}  // namespace

EmitFormat emit_format(const std::string& name) {
  return static_cast<EmitFormat>(
      Value{.kind = Value::Kind::scalar, .scalar = name, .origin = "--emit"}.choice(format_names()));
}

std::optional<std::string> emit_fault(const Scenario& scenario, EmitFormat format) {
  if (format == EmitFormat::scenario) return std::nullopt;
  const auto lacking = format == EmitFormat::deepspeed ? emitting::deepspeed_fault(scenario)
                                                       : emitting::megatron_fault(scenario, format);
  if (!lacking) return std::nullopt;
  return fmt::format("the {} format cannot express {}", format_names()[static_cast<std::size_t>(format)], *lacking);
}

std::string emit(const Scenario& scenario, EmitFormat format) {
  if (const auto fault = emit_fault(scenario, format)) refuse("{}", *fault);
  if (format == EmitFormat::scenario) return emitting::planned_yaml(scenario);
  return format == EmitFormat::deepspeed ? emitting::deepspeed_config(scenario)
                                         : emitting::megatron_script(scenario, format);
}

}  // namespace shardlab
