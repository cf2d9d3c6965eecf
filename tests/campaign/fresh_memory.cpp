#include "tests/campaign/fresh_memory.h"

#include <atomic>
#include <cstring>
#include <new>

namespace shardlab::campaign {
namespace {

std::atomic<unsigned char> fresh_byte = 0;

}  // namespace

void fill_fresh_memory_with(unsigned char byte) { fresh_byte = byte; }

}  // namespace shardlab::campaign

void* operator new[](std::size_t bytes) {
  return std::memset(::operator new(bytes), shardlab::campaign::fresh_byte, bytes);
}
void* operator new[](std::size_t bytes, const std::nothrow_t& tag) noexcept { return ::operator new(bytes, tag); }
void operator delete[](void* memory) noexcept { ::operator delete(memory); }
void operator delete[](void* memory, std::size_t /*bytes*/) noexcept { ::operator delete(memory); }
