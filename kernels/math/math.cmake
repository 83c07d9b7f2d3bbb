file(GLOB math_sources CONFIGURE_DEPENDS math/*.cc)
target_sources(graphmill_kernels PRIVATE ${math_sources})
