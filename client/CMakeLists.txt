graphmill_library(client graphmill_common)
target_link_libraries(graphmill_client PRIVATE gRPC::grpc++)
