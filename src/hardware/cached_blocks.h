// An allocator's free blocks, in PyTorch's order: by size, then by address. A replay asks millions of times for the
// first that is large enough, so blocks of nearly one size share a bin, and each bin is a pairing heap (Fredman et al.,
// 1986). Most bins hold one block or none, and a few hold thousands of one size.
#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <vector>

namespace shardlab {

class CachedBlocks {
 public:
  using Handle = std::int32_t;
  static constexpr Handle kNone = -1;

  struct Key {
    std::int64_t bytes = 0;  ///< from 512 to 2^61
    std::int64_t address = 0;

    auto operator<=>(const Key&) const = default;
  };

  CachedBlocks() { roots_.fill(kNone); }

  void insert(Handle handle, Key key) {
    if (handle >= std::ssize(nodes_)) nodes_.resize(2 * std::size_t(handle) + 1);
    const int bin = bin_of(key.bytes);
    nodes_[handle] = {key, bin};
    Handle& root = roots_[bin];
    root = root == kNone ? handle : link(root, handle);
    filled_[bin / kWordBits] |= std::uint64_t{1} << (bin % kWordBits);
  }

  void erase(Handle handle) {
    Node& node = nodes_[handle];
    const int bin = node.bin;
    node.bin = kNoBin;
    if (node.child != kNone || roots_[bin] != handle) return erase_among_others(handle, bin);
    roots_[bin] = kNone;
    filled_[bin / kWordBits] &= ~(std::uint64_t{1} << (bin % kWordBits));
  }

  /// The first block that is not before `key`, or kNone.
  Handle first_from(Key key) {
    const int bin = bin_of(key.bytes);
    if (const Handle root = roots_[bin]; root != kNone) {
      if (nodes_[root].key >= key) return root;
      if (const Handle found = nodes_[root].child == kNone ? kNone : search_bin(bin, key); found != kNone) return found;
    }
    std::size_t word = bin / kWordBits;
    std::uint64_t later = filled_[word] & (~std::uint64_t{1} << (bin % kWordBits));
    while (later == 0 && ++word < filled_.size()) later = filled_[word];
    return later == 0 ? kNone : roots_[word * kWordBits + std::countr_zero(later)];
  }

  [[nodiscard]] std::vector<Handle> in_order() const;

 private:
  static constexpr int kNoBin = -1;
  static constexpr unsigned kWordBits = 64;
  static constexpr int kBinBitsOfOctave = 5;
  static constexpr int kBins = 54 << kBinBitsOfOctave;

  struct Node {
    Key key;
    int bin = kNoBin;
    Handle child = kNone;
    Handle next = kNone;
    Handle previous = kNone;  ///< of a first child, its parent
  };

  /// A double's exponent and leading bits.
  static int bin_of(std::int64_t bytes) {
    constexpr auto kBitsOf = [](double size) { return std::bit_cast<std::uint64_t>(size) >> (52U - kBinBitsOfOctave); };
    return static_cast<int>(kBitsOf(static_cast<double>(bytes)) - kBitsOf(512));
  }

  /// Makes the later of two roots the first child of the other, which it returns.
  Handle link(Handle first, Handle second) {
    if (nodes_[second].key < nodes_[first].key) std::swap(first, second);
    const Handle sibling = nodes_[second].next = nodes_[first].child;
    if (sibling != kNone) nodes_[sibling].previous = second;
    nodes_[second].previous = first;
    nodes_[first].child = second;
    return first;
  }

  void erase_among_others(Handle handle, int bin);
  Handle join_siblings(Handle first);
  Handle search_bin(int bin, Key key);

  std::vector<Node> nodes_;  ///< by handle
  std::array<Handle, kBins> roots_{};
  std::array<std::uint64_t, kBins / kWordBits> filled_{};
  std::vector<Handle> set_aside_;
};

}  // namespace shardlab
