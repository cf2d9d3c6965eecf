#include "app/report/text/text.h"

#include "app/report/text/layout.h"
#include "core/errors.h"
#include "core/shipped.h"

namespace shardlab::report {

std::vector<Row> shipped_presets(const std::string& kind) {
  static constexpr std::string_view kComment = "# ";
  return mapped(shipped_names(kind), [&](const std::string& name) {
    const ShippedFile file = find_shipped(kind, name).value();
    ensure(file.text.starts_with(kComment), "{} does not open with a comment that describes it", file.path);
    const std::string_view first_line = file.text.substr(0, file.text.find('\n'));
    return Row{name, std::string(first_line.substr(kComment.size()))};
  });
}

std::string presets_text(const Names& kinds) {
  std::string text;
  for (const std::string& kind : kinds)
    text += fmt::format("{}{}:\n{}", text.empty() ? "" : "\n", kind, table(shipped_presets(kind), "ll"));
  return text;
}

}  // namespace shardlab::report
