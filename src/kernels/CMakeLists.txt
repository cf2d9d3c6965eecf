add_room(kernels ROOMS core USES Eigen3::Eigen)

# compile_for_isa(FILE ISA flags...) compiles the kernels of simd/ into the namespace ISA. Always optimised, so that
# functions shared with other files are inlined and the linker has no wide copy of one to pick; a test checks this.
function(compile_for_isa file isa)
  set_source_files_properties(${file} PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    COMPILE_DEFINITIONS SHARDLAB_ISA=${isa} COMPILE_OPTIONS "-O2;-fno-math-errno;${ARGN}")
endfunction()

compile_for_isa(portable/portable.cpp portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  if(SHARDLAB_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    # UBSan's checks of pointers keep the accumulators out of registers. The portable copy of the code still has them.
    list(APPEND avx2 -mllvm -inline-threshold=3000 -fno-sanitize=pointer-overflow,alignment,null,object-size)
  endif()
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  compile_for_isa(x86/avx2.cpp avx2 ${avx2})
  compile_for_isa(x86/avx512.cpp avx512 ${avx512})
  compile_for_isa(x86/avx512_bf16.cpp avx512_bf16 ${avx512} -mavx512bf16)
  set(other_cpus arm)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Before it assigns registers, GCC would move every load of a step ahead of its sums, and then spill the tile.
  compile_for_isa(arm/neon.cpp neon -DSHARDLAB_NEON $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  set(other_cpus x86)
else()
  set(other_cpus "arm|x86")
endif()
get_target_property(sources shardlab_kernels SOURCES)
list(FILTER sources EXCLUDE REGEX "/kernels/(${other_cpus})/")
set_target_properties(shardlab_kernels PROPERTIES SOURCES "${sources}")
