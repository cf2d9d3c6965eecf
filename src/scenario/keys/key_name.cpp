#include "scenario/keys/key_name.h"

namespace shardlab {

std::optional<KeyName> KeyName::parse(std::string_view text) {
  const auto* listed = std::ranges::lower_bound(kKeyNames, text);
  return listed != kKeyNames.end() && *listed == text ? std::optional(KeyName(*listed)) : std::nullopt;
}

bool KeyPatterns::contains(KeyName key) const {
  bool is_in = false;
  for (std::string_view rest = words_; !rest.empty();) {
    const std::string_view word = take_word(rest);
    is_in = word.starts_with('!') ? is_in && !matches(word.substr(1), key) : is_in || matches(word, key);
  }
  return is_in;
}

KeySet KeyPatterns::keys() const {
  KeySet keys;
  for (const std::string_view name : kKeyNames) {
    if (const KeyName key = *KeyName::parse(name); contains(key)) keys.insert(key);
  }
  return keys;
}

}  // namespace shardlab
