#include "frameworks/option_job.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <cmath>

#include "frameworks/remarks.h"
#include "io/file_overlay.h"
#include "scenario/loading/unknown.h"

namespace shardlab::frameworks {
namespace {

namespace fs = std::filesystem;

void add_entries(OptionJob& job, const Value& section, const std::string& prefix) {
  for (Value entry : section.entries()) {
    entry.key = prefix + boost::replace_all_copy(boost::to_lower_copy(entry.key), "-", "_");
    const bool is_listed_whole = job.table->knows(entry.key) || job.table->find_left_out(entry.key) != nullptr;
    if (entry.kind == Value::Kind::map && !is_listed_whole) {
      add_entries(job, entry, entry.key + ".");
    } else if (std::ranges::count(job.options, entry.key, &Value::key) == 0) {
      job.options.push_back(std::move(entry));
    }
  }
}

}  // namespace

void OptionJob::add_sections(const Value& document, std::string_view text, const std::string& prefix) {
  documents.push_back({document.origin, prefix});
  add_entries(*this, document, prefix);
  remarks.push_back(remarks_in(text, document.origin));
}

void OptionJob::add_named_file(const Value& named, const std::string& prefix) {
  const fs::path file = locate_file(named);
  const std::string text = import::read_job_text(file);
  add_sections(parse_document(text, file.string()), text, prefix);
}

void OptionJob::put(const Value& option) {
  const auto earlier = std::ranges::find(options, option.key, &Value::key);
  if (earlier == options.end()) return options.push_back(option);
  *earlier = option;
}

const Value* OptionJob::find(const Spellings& names) {
  const Value* found = nullptr;
  for (const std::string_view name : names) {
    read.emplace(name);
    for (const Value& option : options) {
      const bool is_empty = option.children.empty() && is_one_of(option.scalar, {"", "None", "none", "null"});
      if (found == nullptr && option.key == name && !is_empty) found = &option;
    }
  }
  return found;
}

const Value* OptionJob::known(const Spellings& names) {
  const Value* value = find(names);
  if (value != nullptr && is_unknown(value->scalar)) ask_for(*value);
  return value;
}

bool OptionJob::flag(const Spellings& names, bool if_absent) {
  const Value* value = known(names);
  return value == nullptr ? if_absent : value->flag();
}

int64_t OptionJob::count(const Spellings& names, int64_t if_absent, int64_t least) {
  const Value* value = known(names);
  return value == nullptr ? if_absent : value->integer(least, 1 << 24);
}

double OptionJob::share(const Spellings& names, double if_absent) {
  const Value* value = known(names);
  return value == nullptr ? if_absent : value->number(0, 1);
}

void OptionJob::read_rows(KeyPatterns keys) {
  for (const KeyRow& row : table->rows) {
    if (!row.is_of(dialect) || !keys.contains(row.key)) continue;
    const Value* value = find(row.spellings());
    if (value != nullptr && (row.off.empty() || value->scalar != row.off)) claims.add(row.key, *value, row.basis);
    if (value == nullptr && !row.default_of(dialect).empty()) imply(row.key, row.spellings(), row.default_of(dialect));
  }
}

void OptionJob::imply(KeyName key, const Spellings& names, const std::string& value) {
  claims.add(key, place_of(names), value, find(names) == nullptr ? Basis::by_default : Basis::written);
}

Value OptionJob::place_of(const Spellings& names) {
  if (const Value* value = find(names)) return *value;
  return {.path = fmt::format("without {}", *names.begin()), .origin = place.origin};
}

std::string OptionJob::word(const Spellings& names, const std::string& if_absent) {
  const Value* value = known(names);
  return value == nullptr ? if_absent : boost::to_lower_copy(value->text());
}

std::string OptionJob::choice(const Spellings& names, const Names& words, const std::string& if_absent) {
  const Value* value = known(names);
  return value == nullptr ? if_absent : words[value->choice(words)];
}

int64_t OptionJob::cards_in_replica() const {
  int64_t cards = 1;
  for (const KeyName axis : {"plan.tp"_key, "plan.cp"_key, "plan.pp"_key}) {
    if (const Claim* claim = claims.find(axis)) cards *= claim->setting.integer(1, 4096);
  }
  return cards;
}

void OptionJob::claim_betas(const Spellings& first, const Spellings& second, double usual_second) {
  const Value betas = place_of(find(second) == nullptr ? first : second);
  claims.add("train.betas", Claims::with_numbers(betas, {share(first, 0.9), share(second, usual_second)}),
             betas.key.empty() ? Basis::by_default : Basis::written);
}

void OptionJob::claim_warmup_share(const Value& place_of_share, double share) {
  claims.derive("train.warmup_steps", place_of_share, Basis::by_default,
                [=](const Scenario& s) { return static_cast<int64_t>(std::ceil(s.train.steps * share)); });
}

void OptionJob::account_for_rest() {
  const Names familiar(read.begin(), read.end());
  for (const Value& option : options) {
    if (read.contains(option.key) || table->leave_out(option, claims) || table->knows(option.key)) continue;
    if (option.kind != Value::Kind::null) leave_out_unfamiliar(option, familiar, claims);
  }
}

Claims OptionJob::finish() {
  Claims all = claims;
  for (const Value& keys : remarks) all.add_remarks(keys);
  all.append(launch);
  return all;
}

bool names_document(const std::string& word) {
  return !word.starts_with("--") && is_listed("*.yaml *.yml *.json", boost::to_lower_copy(word));
}

std::optional<fs::path> locate(const Value& path) {
  std::error_code error;
  const bool is_beside = is_unknown(path.scalar);  // as in "$(dirname "$0")/ds.json"
  const fs::path written = is_beside ? fs::path(without_unknowns(path.text())).relative_path() : Setting{path}.file();
  if (!is_beside && fs::exists(written, error)) return written;
  if (written.empty() || written.is_absolute()) return std::nullopt;
  fs::path folder = fs::absolute(path.origin, error).lexically_normal().parent_path();
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    if (fs::exists(folder / written, error)) return folder / written;
  }
  return std::nullopt;
}

fs::path locate_file(const Value& path) {
  const auto file = locate(path);
  if (is_unknown(path.scalar) && (!file || !names_document(file->string()))) ask_for(path);
  if (!file) path.reject("there is no such file here, beside the job or in a folder above it");
  return *file;
}

Value read_job_document(const fs::path& file) { return parse_document(import::read_job_text(file), file.string()); }

void claim_model(OptionJob& job, const Value& path) {
  const auto folder = is_unknown(path.scalar) ? std::nullopt : locate(path);
  job.claims.add("model.from", path, folder ? folder->string() : path.text(), Basis::by_default);
}

}  // namespace shardlab::frameworks
