#include "frameworks/job_edit.h"

#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "frameworks/formats.h"
#include "frameworks/shell/launcher.h"

namespace shardlab::frameworks {
namespace {

std::string dashed(std::string_view name) { return boost::replace_all_copy(std::string(name), "_", "-"); }

std::string as_words(const Json& value) {
  if (!value.is_array()) return value.is_string() ? value.get<std::string>() : value.dump();
  Names words;
  for (const Json& item : value) words.push_back(as_words(item));
  return boost::join(words, " ");
}

}  // namespace

JobEdit::JobEdit(const OptionJob& job, std::optional<ScriptEditor> script, bool has_megatron_flags)
    : job_(job), script_(std::move(script)), has_megatron_flags_(has_megatron_flags) {
  for (const JobDocument& each : job.documents) documents_.emplace_back(file_bytes(each.file), each.file);
  if (script_ && !has_megatron_flags) script_->spell_with_underscores();
}

DocumentEdit* JobEdit::document(std::string_view prefix) {
  const auto found = std::ranges::find(job_.documents, prefix, &JobDocument::prefix);
  return found == job_.documents.end() ? nullptr : &documents_[found - job_.documents.begin()];
}

std::optional<std::string> JobEdit::flag_value(std::string_view name) const {
  const OptionValues options = script_ ? options_of(script_->command()) : OptionValues();
  const auto found = options.find(dashed(name));
  return found == options.end() ? std::nullopt : std::optional(found->second.empty() ? "true" : found->second);
}

std::optional<std::pair<std::size_t, Names>> JobEdit::home_of(std::string_view name) const {
  std::optional<std::size_t> best;
  for (std::size_t at = 0; at < job_.documents.size(); ++at) {
    const std::string& prefix = job_.documents[at].prefix;
    if (name.starts_with(prefix) && (!best || prefix.size() > job_.documents[*best].prefix.size())) best = at;
  }
  if (!best) return std::nullopt;
  return std::pair{*best, split_at(name.substr(job_.documents[*best].prefix.size()), ".")};
}

std::optional<std::string> JobEdit::value(const Spellings& names) const {
  for (const std::string_view name : names) {
    if (auto given = flag_value(name)) return given;
    const auto home = home_of(name);
    if (const auto given = home ? documents_[home->first].find(home->second) : std::nullopt)
      return as_words(json_from(*given));
  }
  return std::nullopt;
}

void JobEdit::set_flag(std::string_view name, const Json& value) {
  ScriptEditor& script = script_.value();
  OptionValues wanted = options_of(script.command());
  const bool is_switch = has_megatron_flags_ && value.is_boolean();
  if (value.is_null() || (is_switch && value == false)) {
    wanted.erase(dashed(name));
  } else if (const auto now = flag_value(name); !now || !boost::iequals(*now, as_words(value))) {
    wanted[dashed(name)] = is_switch ? "" : as_words(value);
  }
  Names beside;
  for (const std::string& word : program_arguments(script.command())) {
    if (word.starts_with("--") && wanted.contains(dashed(word.substr(2)))) beside.push_back(dashed(word.substr(2)));
  }
  std::ranges::stable_partition(beside, [](const std::string& other) { return boost::contains(other, "batch-size"); });
  script.rewrite(wanted, {{dashed(name), beside}});
}

void JobEdit::set(const Spellings& names, const Json& value) {
  const auto given =
      std::ranges::find_if(names, [&](std::string_view name) { return this->value({name}).has_value(); });
  const auto placed = std::ranges::find_if(names, [&](std::string_view name) { return home_of(name).has_value(); });
  const std::string_view name = given != names.end() ? *given : placed != names.end() ? *placed : names.back();
  const auto home = home_of(name);
  if (flag_value(name) || (!home && script_)) return set_flag(name, value);
  if (!home) refuse("{}: it has no place for {}", printable(job_.place.origin), name);
  documents_[home->first].set(home->second, value);
}

void JobEdit::set_unless(const Spellings& names, const Json& value, const Json& usual) {
  if (value != usual || this->value(names)) set(names, value);
}

void JobEdit::remove(const Spellings& names) {
  for (const std::string_view name : names) {
    if (flag_value(name)) set_flag(name, nullptr);
    if (const auto home = home_of(name)) documents_[home->first].remove(home->second);
  }
}

void JobEdit::write_rows(const Scenario& scenario, const KeySet& keys) {
  for (const KeyRow& row : job_.table->rows) {
    if (!keys.contains(row.key) || !row.is_of(job_.dialect) || row.writing == KeyRow::Writing::by_hand) continue;
    if (row.key.starts_with("train.") && !scenario.stated.contains(row.key)) continue;
    Spellings names = row.spellings();
    if (!value(names)) names.resize(1);
    if (const Json wanted = option_value(scenario, row.key); !wanted.is_null()) set(names, wanted);
  }
}

std::map<std::string, std::string> JobEdit::texts() const {
  std::map<std::string, std::string> by_file;
  if (script_) by_file[script_->command().origin] = script_->bytes();
  for (std::size_t at = 0; at < documents_.size(); ++at) by_file[job_.documents[at].file] = documents_[at].text();
  return by_file;
}

Json typed_option(const std::string& value) {
  return value.empty() ? Json(true) : json_from({.kind = Value::Kind::scalar, .scalar = value});
}

}  // namespace shardlab::frameworks
