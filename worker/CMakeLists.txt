graphmill_library(worker graphmill_compiler gRPC::grpc++ OpenSSL::Crypto spdlog::spdlog)
