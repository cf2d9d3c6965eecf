#include "hardware/cached_blocks.h"

#include <algorithm>

namespace shardlab {

std::vector<CachedBlocks::Handle> CachedBlocks::in_order() const {
  std::vector<Handle> handles;
  for (Handle handle = 0; handle < std::ssize(nodes_); ++handle) {
    if (nodes_[handle].bin != kNoBin) handles.push_back(handle);
  }
  std::ranges::sort(handles, {}, [&](Handle handle) { return nodes_[handle].key; });
  return handles;
}

/// A root's own `next` and `previous` are never read.
void CachedBlocks::erase_among_others(Handle handle, int bin) {
  const Node& node = nodes_[handle];
  Handle& root = roots_[bin];
  if (root == handle) {
    root = join_siblings(node.child);
    return;
  }
  Node& previous = nodes_[node.previous];
  (previous.child == handle ? previous.child : previous.next) = node.next;
  if (node.next != kNone) nodes_[node.next].previous = node.previous;
  if (node.child != kNone) root = link(root, join_siblings(node.child));
}

/// In pairs from the first on, and then those from the last back.
CachedBlocks::Handle CachedBlocks::join_siblings(Handle first) {
  Handle pairs = kNone;
  while (first != kNone) {
    const Handle second = nodes_[first].next;
    const Handle rest = second == kNone ? kNone : nodes_[second].next;
    const Handle pair = second == kNone ? first : link(first, second);
    nodes_[pair].next = pairs;
    pairs = pair;
    first = rest;
  }
  Handle root = pairs;
  for (Handle pair = nodes_[root].next; pair != kNone;) {
    const Handle earlier = nodes_[pair].next;
    root = link(root, pair);
    pair = earlier;
  }
  return root;
}

/// Takes the bin's earlier blocks out, and puts them back.
CachedBlocks::Handle CachedBlocks::search_bin(int bin, Key key) {
  while (roots_[bin] != kNone && nodes_[roots_[bin]].key < key) erase(set_aside_.emplace_back(roots_[bin]));
  const Handle found = roots_[bin];
  for (; !set_aside_.empty(); set_aside_.pop_back()) insert(set_aside_.back(), nodes_[set_aside_.back()].key);
  return found;
}

}  // namespace shardlab
