#include "app/report/export.h"

#include <fmt/core.h>

#include "app/report/json/json_parts.h"
#include "core/units.h"
#include "io/document.h"

namespace shardlab::report {

std::string export_text(const ExportedModel& model, const std::string& out) {
  const std::string whole = fmt::format("a {}{} model", model.is_miniature ? "miniature " : "", model.model_type);
  const std::string size = format_count(model.parameters) + " fp32 parameters";
  return fmt::format("Wrote step {} to {}: {}\n", model.step, printable(out),
                     model.is_adapter ? fmt::format("a peft adapter of {} for {}", size, whole)
                                      : fmt::format("{} of {}", whole, size));
}

std::string export_json(const ExportedModel& model, const std::string& out) {
  const nlohmann::ordered_json document = {{"schema", 1},
                                           {"checkpoint", model.checkpoint.string()},
                                           {"step", model.step},
                                           {"out", out},
                                           {"model_type", model.model_type},
                                           {"parameters", model.parameters},
                                           {"miniature", model.is_miniature},
                                           {"adapter", model.is_adapter},
                                           {"notes", model.notes}};
  return written(document);
}

}  // namespace shardlab::report
