#include "io/text_sources.h"

#include <algorithm>
#include <utility>

namespace shardlab {
namespace {

thread_local std::vector<const TextSource*> threads_sources;

}  // namespace

TextSource::TextSource(std::string name, std::string text) : name_(std::move(name)), text_(std::move(text)) {
  threads_sources.push_back(this);
}

TextSource::~TextSource() { std::erase(threads_sources, this); }

const std::vector<const TextSource*>& text_sources() { return threads_sources; }

const TextSource* find_text_source(const std::filesystem::path& file) {
  const auto found = std::find_if(threads_sources.rbegin(), threads_sources.rend(),
                                  [&](const TextSource* source) { return file.lexically_normal() == source->name(); });
  return found == threads_sources.rend() ? nullptr : *found;
}

}  // namespace shardlab
