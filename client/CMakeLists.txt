graphmill_library(client graphmill_common)
target_link_libraries(graphmill_client PRIVATE gRPC::grpc++)
file(GLOB trace_sources CONFIGURE_DEPENDS trace/*.cc)
target_sources(graphmill_client PRIVATE ${trace_sources})
