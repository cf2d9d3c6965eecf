#include "scenario/keys/plan_fields.h"

#include <boost/algorithm/string.hpp>

namespace shardlab::fields {

std::vector<Value> items_of(const Value& value, const char* separators) {
  if (value.kind != Value::Kind::scalar) return value.items();
  Names words;
  boost::split(words, value.text(), boost::is_any_of(separators), boost::token_compress_on);
  std::erase(words, "");
  if (words.empty()) value.reject("expected a list, written as [a, b]");
  std::vector<Value> items(words.size(), value);
  for (std::size_t i = 0; i < words.size(); ++i) items[i].scalar = words[i];
  return items;
}

}  // namespace shardlab::fields
