// What the commands that write a file say of it.
#include <fmt/core.h>

#include "app/report/text/text.h"
#include "core/units.h"

namespace shardlab::report {

std::string export_text(const ExportedModel& model, const std::string& out) {
  const std::string whole = fmt::format("a {}{} model", model.is_miniature ? "miniature " : "", model.model_type);
  const std::string size = format_count(model.parameters) + " fp32 parameters";
  return fmt::format("Wrote step {} to {}: {}\n", model.step, printable(out),
                     model.is_adapter ? fmt::format("a peft adapter of {} for {}", size, whole)
                                      : fmt::format("{} of {}", whole, size));
}

std::string emitted_text(const JobFile& emitted) {
  std::string text = emitted.difference;
  if (!emitted.original_file.empty()) {
    const std::string file = printable(emitted.original_file);
    text =
        text.empty() ? fmt::format("{} needs no change.\n", file) : fmt::format("What changes in {}:\n{}", file, text);
  }
  for (const NamedFileEdit& other : emitted.other_files)
    text += fmt::format("What changes in {}:\n{}", printable(other.file), other.difference);
  for (const std::string& note : emitted.launch_notes) text += fmt::format("shardlab: warning: {}\n", note);
  return text;
}

}  // namespace shardlab::report
