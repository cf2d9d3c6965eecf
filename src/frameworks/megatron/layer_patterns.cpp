#include "frameworks/megatron/layer_patterns.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

namespace shardlab::frameworks {
namespace {

/// Sums and repeats of lists of 0 and 1. An open bracket keeps the sum before it on a stack.
class MarksParser {
 public:
  explicit MarksParser(const Value& value) : value_(value), text_(value.scalar) {
    std::erase_if(text_, boost::is_any_of(" \\'\""));
  }

  Marks parse() {
    std::vector<Marks> sums(1);
    while (true) {
      while (take('(')) sums.emplace_back();
      append(sums.back(), repeated(list()));
      while (sums.size() > 1 && take(')')) {
        const Marks group = repeated(sums.back());
        sums.pop_back();
        append(sums.back(), group);
      }
      if (!take('+')) break;
    }
    expect(at_ == text_.size() && sums.size() == 1);
    return sums.front();
  }

 private:
  bool take(char letter) {
    const bool is_next = at_ < text_.size() && text_[at_] == letter;
    at_ += is_next ? 1 : 0;
    return is_next;
  }

  void expect(bool holds) const {
    if (!holds) value_.reject("expected a count, or a 0 or 1 for each layer, as in ([0]*3+[1]*58)");
  }

  Marks list() {
    Marks marks;
    expect(take('['));
    while (!take(']')) {
      marks.push_back(take('1'));
      expect(marks.back() || take('0'));
      take(',');
    }
    return marks;
  }

  Marks repeated(Marks unit) {
    while (take('*')) {
      const std::size_t end = std::min(text_.find_first_not_of("0123456789", at_), text_.size());
      const int64_t times = Claims::with_text(value_, text_.substr(at_, end - at_)).integer(0, kMaxLayers);
      Marks all;
      for (int64_t i = 0; i < times; ++i) append(all, unit);
      unit = all;
      at_ = end;
    }
    return unit;
  }

  void append(Marks& to, const Marks& more) const {
    if (std::ssize(to) + std::ssize(more) > kMaxLayers) value_.reject("this is too many layers");
    to.insert(to.end(), more.begin(), more.end());
  }

  const Value& value_;
  std::string text_;
  std::size_t at_ = 0;
};

std::vector<int64_t> numbers_without(int64_t slots, const std::string& empty) {
  std::set<std::optional<double>> skipped;
  for (const std::string& word : listed_words(empty)) skipped.insert(number_in(word));
  std::vector<int64_t> numbers;
  for (int64_t slot = 0; slot < slots; ++slot) {
    if (!skipped.contains(static_cast<double>(slot))) numbers.push_back(slot);
  }
  return numbers;
}

int64_t slot_count(MegatronJob& job) {
  const auto slots = job.known({"num-layers", "encoder-num-layers"});
  return slots ? slots->integer(1, 2 * kMaxLayers) : 1;
}

}  // namespace

std::optional<Marks> read_marks(MegatronJob& job, const Value& value) {
  if (!boost::contains(value.scalar, "[")) return std::nullopt;
  Marks marks = MarksParser(value).parse();
  if (std::ssize(marks) != slot_count(job)) {
    value.reject(fmt::format("this lists {} layers, and --num-layers is {}", marks.size(), slot_count(job)));
  }
  return marks;
}

std::string marks_text(const Marks& marks) {
  Names runs;
  for (auto start = marks.begin(); start != marks.end();) {
    const auto end = std::find(start, marks.end(), !*start);
    runs.push_back(fmt::format("[{}]*{}", *start ? 1 : 0, end - start));
    start = end;
  }
  return boost::join(runs, "+");
}

std::vector<int64_t> layer_numbers(MegatronJob& job) {
  return numbers_without(slot_count(job), job.text_of("noop-layers"));
}

std::vector<int64_t> layer_numbers(const OptionWriter& w) {
  const std::string empty = w.value_of("noop-layers");
  std::vector<int64_t> numbers = numbers_without(w.scenario.model.layers + std::ssize(listed_words(empty)), empty);
  numbers.resize(w.scenario.model.layers);
  return numbers;
}

Marks layers_of_type(const ModelShape& model, LayerType type) {
  Marks marks(model.layers);
  for (int64_t layer = 0; layer < model.layers; ++layer) marks[layer] = model.type_of(layer) == type;
  return marks;
}

bool has_layers_of(const ModelShape& model, LayerType type) {
  return std::ranges::count(layers_of_type(model, type), true) > 0;
}

int64_t interval_of(const Marks& marks) {
  const int64_t interval = std::find(marks.begin(), marks.end(), false) - marks.begin() + 1;
  for (int64_t layer = 0; layer < std::ssize(marks); ++layer) {
    if (marks[layer] != ((layer + 1) % interval != 0)) return 0;
  }
  return interval;
}

}  // namespace shardlab::frameworks
