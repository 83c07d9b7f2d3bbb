graphmill_library(kernels graphmill_common ${FARMHASH} ${ISAL} ${LEVELDB} ${RE2} spdlog::spdlog ${CMAKE_DL_LIBS})
file(GLOB families CONFIGURE_DEPENDS array/*.cc data/*.cc features/*.cc gpu/*.cc io/*.cc nn/*.cc state/*.cc)
target_sources(graphmill_kernels PRIVATE ${families})
set_source_files_properties(state/update_loops.cc
                            PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math;-Wno-psabi")
include(math/math.cmake)
