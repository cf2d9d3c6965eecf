#include "collectives/transport/open_mpi.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <stdexcept>

namespace shardlab::open_mpi {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLibraryName = "libmpi.so.40";

[[noreturn]] void fail_to_load() {
  throw std::runtime_error(fmt::format(
      "several processes need Open MPI 3, 4 or 5, which cannot be loaded ({}). Install it, as with `apt-get install "
      "openmpi-bin`, `dnf install openmpi` or `conda install -c conda-forge openmpi`, or leave mpirun out: one process "
      "gives the same results",
      dlerror()));
}

/// 0 past the first process.
pid_t parent_of(pid_t process) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("PPid:")) return std::stoi(line.substr(5));
  }
  return 0;
}

/// The library must be of the launcher's own version, and conda's, for one, is on no path that the loader searches.
fs::path launchers_library() {
  const std::set<fs::path> launchers = {"orterun", "orted", "prte", "prted"};
  std::error_code unreadable;
  for (pid_t process = getppid(); process > 0; process = parent_of(process)) {
    const fs::path program = fs::read_symlink(fmt::format("/proc/{}/exe", process), unreadable);
    if (!launchers.contains(program.filename())) continue;
    for (const char* folder : {"lib", "lib64"}) {
      fs::path beside = program.parent_path().parent_path() / folder / kLibraryName;
      if (fs::exists(beside, unreadable)) return beside;
    }
    break;
  }
  return kLibraryName;
}

/// Converts to the type of the field that it fills.
struct Symbol {
  const char* name;

  template <typename Target>
  operator Target*() const {
    // Among all that is loaded, since a program that links MPI holds its own copy of each predefined object.
    void* const address = dlsym(RTLD_DEFAULT, name);
    if (address == nullptr) fail_to_load();
    return reinterpret_cast<Target*>(address);
  }
};

Library load() {
  // Global, since Open MPI's own plug-ins look for its symbols there.
  if (dlopen(launchers_library().c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr) fail_to_load();
  return {.comm_world = Symbol{"ompi_mpi_comm_world"},
          .info_null = Symbol{"ompi_mpi_info_null"},
          .byte = Symbol{"ompi_mpi_byte"},
          .integer = Symbol{"ompi_mpi_int"},
          .sum = Symbol{"ompi_mpi_op_sum"},
          .min = Symbol{"ompi_mpi_op_min"},
          .initialized = Symbol{"MPI_Initialized"},
          .init_thread = Symbol{"MPI_Init_thread"},
          .finalize = Symbol{"MPI_Finalize"},
          .comm_rank = Symbol{"MPI_Comm_rank"},
          .comm_size = Symbol{"MPI_Comm_size"},
          .comm_split_type = Symbol{"MPI_Comm_split_type"},
          .comm_free = Symbol{"MPI_Comm_free"},
          .isend = Symbol{"MPI_Isend"},
          .improbe = Symbol{"MPI_Improbe"},
          .get_count = Symbol{"MPI_Get_count"},
          .imrecv = Symbol{"MPI_Imrecv"},
          .test = Symbol{"MPI_Test"},
          .allgather = Symbol{"MPI_Allgather"},
          .allreduce = Symbol{"MPI_Allreduce"},
          .win_allocate_shared = Symbol{"MPI_Win_allocate_shared"},
          .win_shared_query = Symbol{"MPI_Win_shared_query"},
          .win_free = Symbol{"MPI_Win_free"}};
}

}  // namespace

const Library& library() {
  static const Library loaded = load();
  return loaded;
}

}  // namespace shardlab::open_mpi
