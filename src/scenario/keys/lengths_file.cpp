#include "scenario/keys/lengths_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>
#include <tuple>
#include <utility>

#include "core/errors.h"
#include "core/units.h"
#include "io/csv.h"
#include "io/text_file.h"
#include "scenario/text.h"

namespace shardlab {
namespace {

using Samples = std::vector<SampleLength>;
using Cells = Names;

constexpr std::size_t kMaxFileBytes = 32 * kMiB;
constexpr std::size_t kMostTitleLines = 8;
constexpr std::string_view kBlank = " \t\r\n";
constexpr std::string_view kFormat = "expected one length, or length,prompt, on each line";
constexpr std::string_view kPlainCounts = "write each count with no thousands separator and no leading zero";

/// 1.000 and 1,024 would pass for one token.
bool hints_at_thousands(std::string_view count) {
  const bool is_later_group = count.size() == 3 && count.starts_with('0') && boost::all(count, boost::is_digit());
  return is_later_group || (count.size() > 4 && count.ends_with(".000"));
}

/// Adds the sample, or says what is wrong with it.
std::string add_sample(Samples& samples, double tokens, std::optional<double> prompt) {
  if (tokens != std::floor(tokens) || tokens < 1 || tokens > kLongestSample) {
    return fmt::format("a length is a whole number of tokens from 1 to {}, not {}", kLongestSample, tokens);
  }
  if (prompt && (*prompt != std::floor(*prompt) || *prompt < 0 || *prompt > tokens)) {
    return fmt::format("the length counts the prompt, so the prompt is a whole number from 0 to {}, not {}", tokens,
                       *prompt);
  }
  if (samples.size() == kMostSamples) {
    return fmt::format("this is past the limit of {} samples; list a random part of them", kMostSamples);
  }
  samples.push_back({static_cast<std::int32_t>(tokens), static_cast<std::int32_t>(prompt.value_or(-1))});
  return "";
}

Samples from_list(const Value& list) {
  const auto count = [](const Value& value) { return static_cast<double>(value.integer(0, kLongestSample)); };
  Samples samples;
  for (const Value& item : items_of(list)) {
    const bool is_pair = item.kind == Value::Kind::list && item.items().size() == 2;
    if (!is_pair && item.kind != Value::Kind::scalar) item.reject("expected a length, or [length, prompt]");
    if (hints_at_thousands(item.scalar)) item.reject(kPlainCounts);
    const auto tokens = static_cast<double>((is_pair ? item.items()[0] : item).integer(1, kLongestSample));
    const std::string fault =
        add_sample(samples, tokens, is_pair ? std::optional(count(item.items()[1])) : std::nullopt);
    if (!fault.empty()) item.reject(fault);
  }
  return samples;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size()));
  return text.substr(0, text.find_last_not_of(kBlank) + 1);
}

/// The separator is chosen line by line. The empty cells that a spreadsheet leaves at the end are dropped.
CsvRow take_row(std::string_view& text) {
  constexpr std::string_view kSeparators = ";,\t|";
  const auto* const found = std::ranges::find_first_of(kSeparators, text.substr(0, text.find('\n')));
  CsvRow row = take_csv_row(text, found == kSeparators.end() ? ' ' : *found);
  for (std::string& cell : row.cells) boost::trim_if(cell, boost::is_any_of("' "));
  if (found == kSeparators.end()) std::erase(row.cells, "");
  while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
  return row;
}

std::optional<double> number_in_cell(std::string_view cell) {
  return number_in(cell.substr(cell.starts_with('+') ? 1 : 0));
}

/// Each item is dropped once it is read, since the array may be far longer than a document can be.
Samples from_json(std::string_view text, const std::string& file) {
  using Event = nlohmann::json::parse_event_t;
  Samples samples;
  std::istringstream stream{std::string(text)};
  const auto reject = [&] {
    const std::size_t last_read = text.size() - std::max<std::streamsize>(stream.rdbuf()->in_avail(), 0) - 1;
    const std::size_t token = std::min(text.find_last_of("[], \t\r\n", last_read) + 1, last_read);
    refuse("{}: item {}, at {}: expected one JSON array of lengths, or of [length, prompt]", file, samples.size() + 1,
           stream.eof() ? "the end of the file" : printable(text.substr(token, 20)));
  };
  const auto keeps = [&](int depth, Event event, const nlohmann::json& item) {
    if (event == Event::array_start ? depth > 1 : !item.is_array() && !item.is_number()) reject();
    if (event == Event::array_start || depth != 1) return true;
    if (item.is_array() && item.size() != 2) reject();
    const std::string fault = item.is_array() ? add_sample(samples, item[0].get<double>(), item[1].get<double>())
                                              : add_sample(samples, item.get<double>(), std::nullopt);
    if (!fault.empty()) refuse("{}: item {}: {}", file, samples.size() + 1, fault);
    return false;
  };
  try {
    std::ignore = nlohmann::json::parse(stream, keeps);
  } catch (const nlohmann::json::exception&) {
    reject();
  }
  return samples;
}

/// Rows of one or two numbers, or of any cells under a header that names the columns.
class Table {
 public:
  explicit Table(std::string file) : file_(std::move(file)) {}

  Samples read(std::string_view text, Names& notes) {
    for (int64_t next_line = 1; !text.empty();) {
      line_ = text.substr(0, text.find('\n'));
      const auto [cells, lines] = take_row(text);
      line_number_ = std::exchange(next_line, next_line + lines);
      if (cells.empty() || is_comment(cells.front()) || line_.starts_with("sep=")) continue;
      if (samples_.empty() && is_words(cells)) {
        if (++title_lines_ > kMostTitleLines) reject(kFormat);
        header_ = cells;
        continue;
      }
      if (samples_.empty()) find_columns(cells, notes);
      add_row(cells);
    }
    return std::move(samples_);
  }

 private:
  [[noreturn]] void reject(std::string_view reason) const {
    refuse("{}:{}: {}: {}", file_, line_number_, printable(line_), reason);
  }

  /// A spreadsheet's errors, such as #N/A and #DIV/0!, stand for samples.
  [[nodiscard]] bool is_comment(std::string_view first_cell) const {
    const bool is_error = is_one_of(first_cell, {"#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"});
    if (is_error) reject("this is a spreadsheet's error; mend or delete the row");
    return trimmed(line_).starts_with('#');
  }

  /// A cell that starts with a digit is a number, if perhaps a mistyped one.
  static bool is_words(const Cells& cells) {
    return !boost::is_digit()(cells.front().empty() ? ' ' : cells.front().front()) &&
           std::ranges::none_of(cells, [](std::string_view cell) { return number_in_cell(cell).has_value(); });
  }

  void find_columns(const Cells& first_row, Names& notes) {
    if (header_.empty()) return;
    std::vector<std::size_t> lengths;
    std::vector<std::size_t> prompts;
    Names unread;
    for (std::size_t column = 0; column < header_.size(); ++column) {
      const std::string& name = header_[column];
      const std::string lower = boost::to_lower_copy(name);
      if (mentions_any(lower, {"prompt"})) {
        prompts.push_back(column);
      } else if (mentions_any(lower, {"len", "tokens", "total"}) &&
                 !mentions_any(lower, {"response", "completion", "answer", "output", "label", "target", "filen"})) {
        lengths.push_back(column);
      } else if (!name.empty()) {
        unread.push_back(printable(name));
      }
    }
    if (first_row.size() == 1 && prompts.empty()) {
      most_cells_ = 1;
      return;
    }
    if (lengths.size() != 1 || prompts.size() > 1) {
      reject(fmt::format("the header, {}, does not say which column is which; name them length and prompt",
                         printable(fmt::format("{}", fmt::join(header_, ", ")))));
    }
    length_column_ = lengths.front();
    prompt_column_ = prompts.empty() ? header_.size() : prompts.front();
    most_cells_ = header_.size();
    if (!unread.empty()) notes.push_back(fmt::format("{}: no use is made of {}", file_, printable(one_of(unread))));
  }

  [[nodiscard]] double count_in(std::string_view cell) const {
    if (hints_at_thousands(cell)) reject(kPlainCounts);
    const auto number = number_in_cell(cell);
    if (!number) reject(fmt::format("\"{}\" is not a number; {}", printable(cell), kFormat));
    return *number;
  }

  void add_row(const Cells& cells) {
    if (cells.size() > most_cells_) {
      reject(fmt::format("this line has {} values{}; {}, with no thousands separator", cells.size(),
                         header_.empty() ? "" : fmt::format(" under a header for {}", most_cells_), kFormat));
    }
    const double tokens = count_in(length_column_ < cells.size() ? cells[length_column_] : "");
    const bool has_prompt = prompt_column_ < cells.size() && !cells[prompt_column_].empty();
    const std::string fault =
        add_sample(samples_, tokens, has_prompt ? std::optional(count_in(cells[prompt_column_])) : std::nullopt);
    if (!fault.empty()) reject(fault);
  }

  std::string file_;
  std::string_view line_;
  int64_t line_number_ = 0;
  std::size_t title_lines_ = 0;
  Cells header_;
  std::size_t length_column_ = 0;
  std::size_t prompt_column_ = 1;
  std::size_t most_cells_ = 2;
  Samples samples_;
};

Samples from_file(const Setting& lengths, Names& notes) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(lengths.file(), error)) {
    lengths.reject(fmt::format("{} is not a file; expected a file of lengths, a list, or a map such as {{mean: 600}}",
                               printable(std::filesystem::absolute(lengths.file()).string())));
  }
  const std::string file = printable(lengths.file().string());
  const std::string text = read_text(lengths.file(), kMaxFileBytes, "a file of lengths; list a random part of them");
  if (trimmed(text).starts_with('{')) {
    refuse("{}: holds JSON objects, as a data set does; {}, or a JSON array of them", file, kFormat);
  }
  return trimmed(text).starts_with('[') ? from_json(trimmed(text), file) : Table(file).read(text, notes);
}

}  // namespace

bool names_lengths_file(const Setting& lengths) {
  return lengths.kind == Value::Kind::scalar &&
         !boost::all(lengths.scalar, boost::is_digit() || boost::is_any_of(", -"));
}

std::vector<SampleLength> read_lengths(const Setting& lengths, Names& notes) {
  Samples samples = names_lengths_file(lengths) ? from_file(lengths, notes) : from_list(lengths);
  if (samples.empty()) lengths.reject("this holds no lengths; expected a number of tokens for each sample");
  return samples;
}

}  // namespace shardlab
