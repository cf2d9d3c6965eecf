#include "app/report/text/text.h"

#include "app/report/text/layout.h"
#include "core/errors.h"
#include "core/shipped.h"

namespace shardlab::report {

PresetGroup shipped_presets(const std::string& kind) {
  constexpr std::string_view kComment = "# ";
  PresetGroup group{kind};
  for (const std::string& name : shipped_names(kind)) {
    const ShippedFile file = find_shipped(kind, name).value();
    ensure(file.text.starts_with(kComment), "{} does not open with a comment that describes it", file.path);
    const std::string_view first_line = file.text.substr(0, file.text.find('\n'));
    group.presets.push_back({name, std::string(first_line.substr(kComment.size()))});
  }
  return group;
}

std::string presets_text(const std::vector<PresetGroup>& groups) {
  std::string text;
  for (const PresetGroup& group : groups) {
    std::vector<Row> rows;
    rows.reserve(group.presets.size());
    for (const Preset& preset : group.presets) rows.push_back({preset.name, preset.description});
    text += fmt::format("{}{}:\n{}", text.empty() ? "" : "\n", group.kind, table(rows, "ll"));
  }
  return text;
}

}  // namespace shardlab::report
