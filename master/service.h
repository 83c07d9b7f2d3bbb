#pragma once

#include <memory>

#include "master/master.h"
#include "worker/rpc.h"

namespace graphmill::master {

// Answers one call of tensorflow.MasterService, graphmill.Status or grpc.health.v1.Health, or refuses a call of
// anything else.
void Serve(Master& master, worker::EventLoop& loop, std::shared_ptr<worker::IncomingCall> call);

}  // namespace graphmill::master
