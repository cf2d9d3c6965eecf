// Builds the tree from yaml-cpp's events, which lets limits stop a hostile document before it has grown.
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>

#include "core/errors.h"
#include "core/units.h"
#include "io/document.h"
#include "io/text_file.h"

namespace shardlab {
namespace {

constexpr std::size_t kMaxTextBytes = kMiB;
constexpr std::size_t kMaxValues = 100'000;
constexpr std::size_t kMaxDepth = 32;
constexpr std::size_t kMaxKeyBytes = 256;

class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(std::string origin, bool has_lines) : origin_(std::move(origin)), has_lines_(has_lines) {}

  Value take_root() { return root_ ? std::move(*root_) : make(Value::Kind::null, YAML::Mark::null_mark()); }

  [[nodiscard]] Value make(Value::Kind kind, const YAML::Mark& mark) const {
    return {.kind = kind, .origin = origin_, .line = has_lines_ ? mark.line + 1 : 0};
  }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add(make(Value::Kind::null, mark), anchor); }

  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& text) override {
    Value value = make(Value::Kind::scalar, mark);
    value.scalar = text;
    add(std::move(value), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto target = anchors_.find(anchor);
    if (target == anchors_.end()) throw YAML::ParserException(mark, "an alias refers to the value that holds it");
    count_copy_towards_limits(target->second, open_.size());
    add(target->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Value::Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Value::Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    Value value;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::optional<Value> pending_key;
    std::map<std::string, int> key_lines;
  };

  static void check_depth(const Value& value, std::size_t depth) {
    if (depth > kMaxDepth) refuse("{}: the document is nested past the limit of {} levels", value.place(), kMaxDepth);
  }

  void count_towards_limits(const Value& value) {
    text_bytes_ += value.scalar.size() + value.key.size();
    if (++values_ > kMaxValues || text_bytes_ > 4 * kMaxTextBytes) {
      refuse("{}: the document grows past the limit of {} values or {}", value.place(), kMaxValues,
             format_bytes(4 * kMaxTextBytes));
    }
  }

  void count_copy_towards_limits(const Value& value, std::size_t depth) {
    check_depth(value, depth);
    count_towards_limits(value);
    for (const Value& child : value.children) count_copy_towards_limits(child, depth + 1);
  }

  void open(Value::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.push_back({make(kind, mark), anchor});
    check_depth(open_.back().value, open_.size());
  }

  void close() {
    Collection done = std::move(open_.back());
    open_.pop_back();
    add(std::move(done.value), done.anchor);
  }

  static void start_entry(Collection& map, Value key) {
    if (key.kind != Value::Kind::scalar || key.scalar.size() > kMaxKeyBytes) key.reject("a key must be a short name");
    const auto [first, is_new] = map.key_lines.emplace(boost::to_lower_copy(key.scalar), key.line);
    if (!is_new) {
      key.reject(fmt::format("this key is written twice{}; keep one",
                             key.line > 0 ? fmt::format(", first on line {}", first->second) : ""));
    }
    map.pending_key = std::move(key);
  }

  void add(Value value, YAML::anchor_t anchor) {
    count_towards_limits(value);
    if (anchor != YAML::NullAnchor) {
      count_copy_towards_limits(value, open_.size());
      anchors_[anchor] = value;
    }
    if (open_.empty()) {
      if (!root_) {
        root_ = std::move(value);
      } else if (value.kind != Value::Kind::null) {
        refuse("{}: a second document starts here; a file holds one", value.place());
      }
      return;
    }
    Collection& parent = open_.back();
    if (parent.value.kind == Value::Kind::map) {
      if (!parent.pending_key) return start_entry(parent, std::move(value));
      value.key = parent.pending_key->scalar;
      value.line = parent.pending_key->line;
      parent.pending_key.reset();
    }
    parent.value.children.push_back(std::move(value));
  }

  std::string origin_;
  bool has_lines_;
  std::optional<Value> root_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Value> anchors_;
  std::size_t values_ = 0;
  std::size_t text_bytes_ = 0;
};

void assign_paths(Value& value, const std::string& path) {
  value.path = path;
  for (std::size_t i = 0; i < value.children.size(); ++i) {
    Value& child = value.children[i];
    const bool in_list = value.kind == Value::Kind::list;
    assign_paths(child, in_list ? fmt::format("{}[{}]", path, i) : path + (path.empty() ? "" : ".") + child.key);
  }
}

/// The parser's errors do not name characters that look right in an editor, so this looks for one near the fault.
std::string lookalike_hint(const std::string& text, int fault_line) {
  const std::vector<std::pair<std::string, std::string>> lookalikes = {
      {"\u00a0", "a no-break space; type a plain one"}, {"\u3000", "a full-width space; type a plain one"},
      {"：", "a full-width colon; type a plain one"},   {"```", "a Markdown fence; remove it"},
      {"// ", "a // comment; start comments with #"},   {"\t", "a tab; indent with spaces"}};
  Names lines;
  boost::split(lines, text, boost::is_any_of("\n"));
  for (int line = std::min(fault_line, static_cast<int>(lines.size())); line > 0 && line >= fault_line - 2; --line) {
    const std::string code = lines[line - 1].substr(0, lines[line - 1].find('#'));
    for (const auto& [mark, advice] : lookalikes) {
      if (code.find(mark) != std::string::npos) return fmt::format("; line {} has {}", line, advice);
    }
  }
  return "";
}

/// JSON escapes a character past U+FFFF as a surrogate pair, which yaml-cpp refuses, so those are decoded first.
std::string decode_surrogate_pairs(std::string_view json) {
  constexpr std::size_t kPairLength = 12;
  std::string text;
  for (std::size_t length = 0; !json.empty(); json.remove_prefix(length)) {
    const bool is_pair = json.size() >= kPairLength && json.starts_with("\\u") && boost::is_any_of("dD")(json[2]) &&
                         boost::is_any_of("89abAB")(json[3]);
    length = std::min(json.size(), is_pair ? kPairLength : json.starts_with('\\') ? 2 : 1);
    const std::string_view piece = json.substr(0, length);
    const auto decoded =
        is_pair ? nlohmann::json::parse(fmt::format("\"{}\"", piece), nullptr, false) : nlohmann::json();
    text += decoded.is_string() ? decoded.get<std::string_view>() : piece;
  }
  return text;
}

}  // namespace

Value parse_document(std::string_view text, const std::string& origin, const std::string& path) {
  if (text.size() > kMaxTextBytes) {
    refuse("{}: is over {}, the limit for a YAML or JSON file", printable(origin), format_bytes(kMaxTextBytes));
  }
  const bool is_json = text.find('{') <= text.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  std::string lines = is_json ? decode_surrogate_pairs(text) : std::string(text);
  // yaml-cpp does not end a line at a lone carriage return, so a leading comment would swallow such a file.
  if (lines.find('\n') == std::string::npos) std::replace(lines.begin(), lines.end(), '\r', '\n');
  TreeBuilder builder(origin, path.empty());
  try {
    std::istringstream stream(lines);
    YAML::Parser parser(stream);
    // Text that the parser cannot consume, such as a stray comma, comes back as empty documents without end.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents == 2) throw YAML::ParserException(YAML::Mark::null_mark(), "stray text after the document");
    }
  } catch (const YAML::Exception& error) {
    Value fault = builder.make(Value::Kind::null, error.mark);
    fault.path = path;
    refuse("{}: not valid YAML or JSON: {}{}", fault.place(), printable(error.msg), lookalike_hint(lines, fault.line));
  }
  Value root = builder.take_root();
  assign_paths(root, path);
  return root;
}

Value read_document(const std::filesystem::path& file) {
  const std::string text = read_text(file, kMaxTextBytes, "a YAML or JSON file");
  if (boost::all(text, boost::is_space())) refuse("{}: the file is empty", printable(file.string()));
  return parse_document(text, file.string());
}

}  // namespace shardlab
