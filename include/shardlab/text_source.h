// A job that is text in memory, and no file. docs/reference/api.md describes the API.
#pragma once

#include <string>

namespace shardlab {

/// While it exists, this thread's calls take `name` as a source and read `text` for it. Relative paths in the text
/// start from the working directory. A name such as "<stdin>" is no file's, and reads well in messages.
class TextSource {
 public:
  TextSource(std::string name, std::string text);
  TextSource(const TextSource&) = delete;
  TextSource& operator=(const TextSource&) = delete;
  ~TextSource();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

}  // namespace shardlab
