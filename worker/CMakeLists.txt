graphmill_library(worker graphmill_compiler gRPC::grpc++ spdlog::spdlog)
