// Open MPI, loaded when a launcher starts this process, so that nothing else needs it installed. These are the parts of
// its binary interface that we call, which versions 3 to 5 share as libmpi.so.40. A test holds them to mpi.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace shardlab::open_mpi {

/// A communicator, a request, a window or any other object.
using Handle = void*;

struct Status {
  int source = 0;
  int tag = 0;
  int error = 0;
  int cancelled = 0;
  std::size_t bytes = 0;
};

inline constexpr int kAnySource = -1;
inline constexpr int kAnyTag = -1;
inline constexpr int kThreadFunneled = 1;
inline constexpr int kCommTypeShared = 0;

/// Each has the name of MPI's own, without the prefix.
struct Library {
  Handle comm_world;
  Handle info_null;
  Handle byte;
  Handle integer;
  Handle sum;
  Handle min;

  int (*initialized)(int* is_initialized);
  int (*init_thread)(int* argc, char*** argv, int required, int* provided);
  int (*finalize)();
  int (*comm_rank)(Handle comm, int* rank);
  int (*comm_size)(Handle comm, int* size);
  int (*comm_split_type)(Handle comm, int type, int key, Handle info, Handle* part);
  int (*comm_free)(Handle* comm);
  int (*isend)(const void* data, int count, Handle type, int rank, int tag, Handle comm, Handle* request);
  int (*improbe)(int rank, int tag, Handle comm, int* found, Handle* message, Status* status);
  int (*get_count)(const Status* status, Handle type, int* count);
  int (*imrecv)(void* data, int count, Handle type, Handle* message, Handle* request);
  int (*test)(Handle* request, int* done, Status* status);
  int (*allgather)(const void* own, int own_count, Handle own_type, void* all, int count, Handle type, Handle comm);
  int (*allreduce)(const void* own, void* result, int count, Handle type, Handle op, Handle comm);
  int (*win_allocate_shared)(std::ptrdiff_t bytes, int unit, Handle info, Handle comm, void* base, Handle* window);
  int (*win_shared_query)(Handle window, int rank, std::ptrdiff_t* bytes, int* unit, void* base);
  int (*win_free)(Handle* window);
};

/// Loads it at the first call. Throws std::runtime_error, which says what to install.
const Library& library();

}  // namespace shardlab::open_mpi
