#include "scenario/keys/lengths_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <charconv>
#include <cmath>

#include "core/errors.h"
#include "core/units.h"
#include "io/mapped_file.h"
#include "io/npy.h"
#include "scenario/keys/plan_fields.h"

namespace shardlab {
namespace {

using Samples = std::vector<SampleLength>;
using Cells = std::vector<std::string_view>;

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
  for (const Value& item : fields::items_of(list)) {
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

std::string_view trimmed(std::string_view text, std::string_view marks = kBlank) {
  text.remove_prefix(std::min(text.find_first_not_of(marks), text.size()));
  return text.substr(0, text.find_last_not_of(marks) + 1);
}

/// Without the empty cells that a spreadsheet leaves at the end.
Cells cells_of(std::string_view line) {
  constexpr std::string_view kSeparators = ";,\t|";
  const auto* const found = std::ranges::find_first_of(kSeparators, line);
  const char separator = found == kSeparators.end() ? ' ' : *found;
  Cells cells;
  bool is_quoted = false;
  for (std::size_t start = 0, end = 0; end <= line.size(); ++end) {
    if (end < line.size() && line[end] == '"') is_quoted = !is_quoted;
    if (end < line.size() && (is_quoted || line[end] != separator)) continue;
    const std::string_view cell = trimmed(line.substr(start, end - start), " \t\"'");
    if (separator != ' ' || !cell.empty()) cells.push_back(cell);
    start = end + 1;
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

std::optional<double> number_in(std::string_view cell) {
  if (cell.starts_with('+')) cell.remove_prefix(1);
  double number = 0;
  const auto [rest, error] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
  return error == std::errc() && rest == cell.data() + cell.size() ? std::optional(number) : std::nullopt;
}

/// Read in one pass, since it may be far longer than a document can be.
class JsonArray {
 public:
  JsonArray(std::string_view text, std::string file) : rest_(trimmed(text)), file_(std::move(file)) {}

  Samples read() {
    expect('[');
    while (!take(']')) {
      if (!samples_.empty()) expect(',');
      const bool is_pair = take('[');
      const double tokens = number();
      std::optional<double> prompt;
      if (is_pair) {
        expect(',');
        prompt = number();
        expect(']');
      }
      const std::string fault = add_sample(samples_, tokens, prompt);
      if (!fault.empty()) refuse("{}: item {}: {}", file_, samples_.size() + 1, fault);
    }
    if (!rest_.empty()) reject();
    return std::move(samples_);
  }

 private:
  [[noreturn]] void reject() const {
    refuse("{}: item {}, at {}: expected one JSON array of lengths, or of [length, prompt]", file_, samples_.size() + 1,
           rest_.empty() ? "the end of the file" : printable(rest_.substr(0, 20)));
  }

  bool take(char mark) {
    if (!rest_.starts_with(mark)) return false;
    rest_ = trimmed(rest_.substr(1));
    return true;
  }

  void expect(char mark) {
    if (!take(mark)) reject();
  }

  double number() {
    const std::string_view cell = rest_.substr(0, rest_.find_first_of(",]"));
    const std::optional<double> found = number_in(trimmed(cell));
    if (!found) reject();
    rest_.remove_prefix(cell.size());
    return *found;
  }

  std::string_view rest_;
  std::string file_;
  Samples samples_;
};

/// Rows of one or two numbers, or of any cells under a header that names the columns.
class Table {
 public:
  explicit Table(std::string file) : file_(std::move(file)) {}

  Samples read(std::string_view text, Names& notes) {
    const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
    while (!text.empty()) {
      const std::size_t end = std::min(text.find(line_end), text.size());
      line_ = trimmed(text.substr(0, end), "\r");
      text.remove_prefix(std::min(end + 1, text.size()));
      ++line_number_;
      const Cells cells = cells_of(line_);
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
    for (const std::string_view error : {"#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"}) {
      if (first_cell == error) reject("this is a spreadsheet's error; mend or delete the row");
    }
    return trimmed(line_).starts_with('#');
  }

  /// A cell that starts with a digit is a number, if perhaps a mistyped one.
  static bool is_words(const Cells& cells) {
    return !boost::is_digit()(cells.front().empty() ? ' ' : cells.front().front()) &&
           std::ranges::none_of(cells, [](std::string_view cell) { return number_in(cell).has_value(); });
  }

  void find_columns(const Cells& first_row, Names& notes) {
    if (header_.empty()) return;
    const auto mentions = [](const std::string& name, const Names& words) {
      return std::ranges::any_of(words, [&](const std::string& word) { return boost::icontains(name, word); });
    };
    std::vector<std::size_t> lengths;
    std::vector<std::size_t> prompts;
    Names unread;
    for (std::size_t column = 0; column < header_.size(); ++column) {
      const std::string name(header_[column]);
      if (mentions(name, {"prompt"})) {
        prompts.push_back(column);
      } else if (mentions(name, {"len", "tokens", "total"}) &&
                 !mentions(name, {"response", "completion", "answer", "output", "label", "target", "filen"})) {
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
    const auto number = number_in(cell);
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

/// Excel and Windows PowerShell write UTF-16.
std::string as_utf8(std::string_view bytes) {
  const bool is_big_endian = bytes.starts_with("\xfe\xff");
  if (!is_big_endian && !bytes.starts_with("\xff\xfe")) {
    return std::string(bytes.substr(bytes.starts_with("\xef\xbb\xbf") ? 3 : 0));
  }
  const IntegerArray units{.bytes = bytes.substr(2), .width = 2, .big_endian = is_big_endian};
  std::u16string wide;
  for (int64_t index = 0; index < units.size(); ++index) wide.push_back(static_cast<char16_t>(units[index]));
  return boost::locale::conv::utf_to_utf<char>(wide);
}

Samples from_file(const Setting& lengths, Names& notes) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(lengths.file(), error)) {
    lengths.reject(fmt::format("{} is not a file; expected a file of lengths, a list, or a map such as {{mean: 600}}",
                               printable(std::filesystem::absolute(lengths.file()).string())));
  }
  const std::string file = printable(lengths.file().string());
  const MappedFile mapped(lengths.file());
  if (mapped.bytes().size() > kMaxFileBytes) {
    refuse("{}: is over {}, the limit for a file of lengths; list a random part of them", file,
           format_bytes(kMaxFileBytes));
  }
  const std::string text = as_utf8(mapped.bytes());
  if (text.find('\0') != std::string::npos) refuse("{}: is not UTF-8 text; {}", file, kFormat);
  if (trimmed(text).starts_with('{')) {
    refuse("{}: holds JSON objects, as a data set does; {}, or a JSON array of them", file, kFormat);
  }
  return trimmed(text).starts_with('[') ? JsonArray(text, file).read() : Table(file).read(text, notes);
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
