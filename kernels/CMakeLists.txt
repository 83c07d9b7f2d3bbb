graphmill_library(kernels graphmill_common)
file(GLOB families CONFIGURE_DEPENDS array/*.cc state/*.cc)
target_sources(graphmill_kernels PRIVATE ${families})
include(math/math.cmake)
