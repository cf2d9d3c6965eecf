#include "frameworks/emit.h"

#include "core/errors.h"
#include "frameworks/formats.h"
#include "frameworks/job_format.h"
#include "frameworks/scenario_file.h"
#include "io/document.h"
#include "scenario/files/usual_framework.h"
#include "scenario/rules/launches.h"

namespace shardlab {
namespace {

Names format_names() { return {"megatron", "mindspeed", "deepspeed", "llamafactory", "scenario", "job"}; }

}  // namespace

EmitFormat emit_format(const std::string& name) {
  return static_cast<EmitFormat>(
      Value{.kind = Value::Kind::scalar, .scalar = name, .origin = "--emit"}.choice(format_names()));
}

EmitFormat emit_format(const std::string& name, const Scenario& scenario) {
  const EmitFormat named = emit_format(name);
  const frameworks::JobFormat* own = frameworks::job_format_of(scenario);
  const bool is_factory_file = scenario.switches.contains(frameworks::kFactoryFile);
  if (own != nullptr && !is_factory_file) {
    const bool means_own = frameworks::is_listed(own->answers_to, format_names()[static_cast<std::size_t>(named)]);
    return means_own ? EmitFormat::job : named;
  }
  if (named != EmitFormat::job) return named;
  if (is_factory_file) return EmitFormat::llamafactory;
  if (scenario.switches.contains(frameworks::kMegatronScript))
    return scenario.cluster.ascend ? EmitFormat::mindspeed : EmitFormat::megatron;
  return scenario.switches.contains(frameworks::kDeepSpeedFile) ? EmitFormat::deepspeed : EmitFormat::scenario;
}

bool can_write(EmitFormat format, const Scenario& scenario, const std::string& key) {
  return format != EmitFormat::job || frameworks::job_format_of(scenario)->writes.contains(KeyName::parse(key).value());
}

bool has_setting_for(const Scenario& scenario, KeyName key) {
  const frameworks::JobFormat* own = frameworks::job_format_of(scenario);
  if (own == nullptr || own->writes.contains(key)) return true;
  // The Trainer gets tp from DeepSpeed's AutoTP, which FSDP rules out.
  const bool is_trainers = own == &frameworks::trainer_format() || own == &frameworks::swift_format();
  return key == "plan.tp" && is_trainers && !scenario.framework.memory.fp32_shards;
}

std::string profile_of(EmitFormat format) {
  if (format == EmitFormat::scenario) return Framework().name;
  return format == EmitFormat::llamafactory ? "transformers" : format_names()[static_cast<std::size_t>(format)];
}

std::optional<std::string> emit_fault(const Scenario& scenario, EmitFormat format) {
  if (format == EmitFormat::scenario) return std::nullopt;
  if (format == EmitFormat::job) {
    const frameworks::JobFormat& own = *frameworks::job_format_of(scenario);
    const auto lacking = own.fault(scenario);
    return lacking ? std::optional(fmt::format("this job of {} cannot express {}", own.name, *lacking)) : std::nullopt;
  }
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
  if (format == EmitFormat::job) return frameworks::edited_job(scenario, inputs);
  if (format == EmitFormat::llamafactory) return frameworks::llamafactory_file(scenario, inputs);
  return format == EmitFormat::deepspeed ? frameworks::deepspeed_config(scenario, inputs)
                                         : frameworks::megatron_script(scenario, format, inputs);
}

}  // namespace shardlab
