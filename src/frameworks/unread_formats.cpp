// Recognises the files of trainers that are not read.
#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "frameworks/shell/spans.h"
#include "frameworks/sources.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

/// The lines without their comments, and with one space between words.
Names code_lines(std::string_view text) {
  Names lines = split_at(text, "\n");
  for (std::string& line : lines) line = boost::join(words_in(line.substr(0, line.find('#')), " \t\r\f\v"), " ");
  std::erase(lines, "");
  return lines;
}

/// The first plain word after one of the names and a : or =, in any of the forms that these trainers have.
std::string setting_in(const Names& lines, const std::string& name) {
  for (const std::string& line : lines) {
    const Names words = words_in(line, " =:\"'\\");
    const auto found = std::ranges::find(words, name);
    if (words.end() - found > 1 && is_plain_word(found[1])) return found[1];
  }
  return "";
}

/// Names the trainer, and the options that describe as much of its job as a glance at the file shows.
[[noreturn]] void refuse_format(const std::string& origin, const Value& entry, std::string_view text) {
  const Names lines = code_lines(text);
  std::string options;
  for (const Value& option : entry.at("finds").entries()) {
    Names parts;
    for (const std::string& name : words_in(option.text())) parts.push_back(setting_in(lines, name));
    const bool is_model = option.key == "model";
    const bool is_found = std::ranges::count(parts, "") == 0 && (is_model || number_in(parts[0]).value_or(0) >= 1);
    if (is_found || is_model)
      options += fmt::format(" --{}{}{}", option.key, option.key.starts_with("set ") ? "=" : " ",
                             is_found ? boost::join(parts, "-") : "NAME");
  }
  const Value* lacks = entry.find("lacks");
  refuse(
      "{}: is a job of {}, whose files are not read. Start from the scenario that this prints{}, and add the job's "
      "batch and plan: shardlab import{} {}",
      printable(origin), entry.at("name").text(), lacks == nullptr ? "" : ", which leaves out " + lacks->text(),
      options, entry.at("options").text());
}

const Value& trainer_named(const std::string& name) {
  return *std::ranges::find(option_list("unread", "trainers").items, name,
                            [](const Value& each) { return each.at("name").text(); });
}

}  // namespace

void refuse_toml(std::string_view text, const std::string& origin) {
  const Names lines = code_lines(text);
  const auto has_table = [&](const char* name) { return std::ranges::count(lines, fmt::format("[{}]", name)) > 0; };
  const bool is_toml =
      boost::iends_with(origin, ".toml") || (lines.size() > 1 && lines[0].starts_with('[') && lines[0].ends_with(']') &&
                                             !boost::contains(lines[0], " ") && boost::contains(lines[1], "="));
  if (!is_toml) return;
  if (has_table("model") || has_table("training") || has_table("parallelism"))
    refuse_format(origin, trainer_named("torchtitan"), text);
  refuse("{}: TOML files are not read; expected YAML, JSON or a launch script", printable(origin));
}

void refuse_unread_script(std::string_view text, const std::string& origin) {
  const std::string code = boost::join(code_lines(text), "\n");
  for (const Value& entry : option_list("unread", "trainers").items) {
    for (const Value& mark : entry.at("marks").items()) {
      if (boost::contains(code, mark.text())) refuse_format(origin, entry, text);
    }
  }
}

void refuse_unread_document(const Value& document, std::string_view text) {
  if (document.kind != Value::Kind::map || document.find("architectures") != nullptr) return;
  const Value* model = document.find("model");
  if (has_any(document, {"base_model"})) refuse_format(document.origin, trainer_named("axolotl"), text);
  if (has_any(document, {"actor_rollout_ref"})) refuse_format(document.origin, trainer_named("verl"), text);
  if (model != nullptr && has_any(*model, {"_component_"}))
    refuse_format(document.origin, trainer_named("torchtune"), text);
  if (has_any(document, {"image_encoder", "text_decoder", "dataset_param", "sub_modules_to_wrap"})) {
    refuse("{}: is a part of a MindSpeed-MM job; pass the job's script, which names it", printable(document.origin));
  }
}

}  // namespace shardlab::frameworks
