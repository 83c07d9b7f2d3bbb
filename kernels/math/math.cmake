file(GLOB math_sources CONFIGURE_DEPENDS math/*.cc)
file(GLOB simd_sources CONFIGURE_DEPENDS math/simd/*.cc nn/simd/*.cc)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
find_program(GNU_LINKER ld.bfd REQUIRED) # With clang, CMAKE_LINKER may be lld, which cannot dissolve section groups.
target_sources(graphmill_kernels PRIVATE ${math_sources})
target_include_directories(graphmill_kernels SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})

# Builds the inner loops for one InstructionSet, with the compiler flags that follow its name.
function(graphmill_loops set)
  set(loops graphmill_loops_${set})
  add_library(${loops} OBJECT ${simd_sources})
  target_include_directories(${loops} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${loops} SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})
  target_link_libraries(${loops} PRIVATE Eigen3::Eigen)
  target_compile_definitions(${loops} PRIVATE GM_INSTRUCTION_SET=k${set} Eigen=Eigen_${set})
  # Without contraction, a formula rounds alike on every instruction set.
  target_compile_options(${loops} PRIVATE -fopenmp-simd -fno-trapping-math -ffp-contract=off -Wno-ignored-attributes
                                          ${ARGN})

  # The linker keeps one copy of each inline function, and a copy of std::fill with wide instructions would crash an
  # older CPU. So the objects are joined into one, in which every symbol but the installers is local.
  set(sealed ${CMAKE_CURRENT_BINARY_DIR}/${loops}.o)
  add_custom_command(
    OUTPUT ${sealed}
    COMMAND ${GNU_LINKER} -r --force-group-allocation -o ${sealed} $<TARGET_OBJECTS:${loops}>
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=_ZN9graphmill7kernels9Installer*
            --keep-global-symbol=_ZN9graphmill7kernels14InstallNnLoops* ${sealed}
    DEPENDS ${loops} $<TARGET_OBJECTS:${loops}>
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(graphmill_kernels PRIVATE ${sealed})
endfunction()

graphmill_loops(Baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # Eigen 3.4 overlooks F16C under g++, and would convert halves one by one.
  set(avx2 -mavx2 -mfma -mf16c -DEIGEN_HAS_FP16_C=)
  graphmill_loops(Avx2 ${avx2})
  # g++ 12 warns about its own AVX-512 header.
  graphmill_loops(Avx512 ${avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl -Wno-uninitialized)
endif()
