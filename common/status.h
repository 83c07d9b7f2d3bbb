#pragma once

#include <new>
#include <stdexcept>
#include <string_view>
#include <utility>

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include "common/device_failure.h"
#include "common/text.h"

namespace graphmill {

using absl::OkStatus;
using absl::Status;
using absl::StatusOr;

// Makes a status from the pieces of its message: InvalidArgument("axis ", axis, " is not in ", shape).
template <absl::StatusCode kCode>
struct ErrorMaker {
  template <class... Pieces>
  [[gnu::cold, gnu::noinline]] Status operator()(const Pieces&... pieces) const {
    return Status(kCode, Cat(pieces...));
  }
};

inline constexpr ErrorMaker<absl::StatusCode::kAborted> Aborted;
inline constexpr ErrorMaker<absl::StatusCode::kAlreadyExists> AlreadyExists;
inline constexpr ErrorMaker<absl::StatusCode::kCancelled> Cancelled;
inline constexpr ErrorMaker<absl::StatusCode::kDataLoss> DataLoss;
inline constexpr ErrorMaker<absl::StatusCode::kDeadlineExceeded> DeadlineExceeded;
inline constexpr ErrorMaker<absl::StatusCode::kFailedPrecondition> FailedPrecondition;
inline constexpr ErrorMaker<absl::StatusCode::kInternal> Internal;
inline constexpr ErrorMaker<absl::StatusCode::kInvalidArgument> InvalidArgument;
inline constexpr ErrorMaker<absl::StatusCode::kNotFound> NotFound;
inline constexpr ErrorMaker<absl::StatusCode::kOutOfRange> OutOfRange;
inline constexpr ErrorMaker<absl::StatusCode::kPermissionDenied> PermissionDenied;
inline constexpr ErrorMaker<absl::StatusCode::kResourceExhausted> ResourceExhausted;
inline constexpr ErrorMaker<absl::StatusCode::kUnavailable> Unavailable;
inline constexpr ErrorMaker<absl::StatusCode::kUnimplemented> Unimplemented;

// The same error, with `context` and a colon before its message.
inline Status Prefixed(std::string_view context, const Status& error) {
  return {error.code(), Cat(context, ": ", error.message())};
}

// The same error, blamed on a node. TensorFlow's Python client turns the tag into the user's source line.
inline Status AtNode(std::string_view node, const Status& error) {
  return {error.code(), Cat(error.message(), " [[{{node ", node, "}}]]")};
}

// Running out of memory is the one failure that travels as an exception, so that making a tensor or a string needs
// no check. This turns it back into a status, wherever a request or a kernel begins, and likewise the loss of a device.
template <class Function>
auto CatchOutOfMemory(Function&& function) -> decltype(function()) {
  try {
    return function();
  } catch (const std::bad_alloc& error) {
    return ResourceExhausted("Out of memory: ", error.what());
  } catch (const std::length_error& error) {
    return ResourceExhausted("Out of memory: ", error.what());
  } catch (const DeviceFailure& error) {
    return Internal(error.what());
  }
}

}  // namespace graphmill

#define GM_RETURN_IF_ERROR(...)                                                 \
  do {                                                                          \
    if (::absl::Status gm_status = (__VA_ARGS__); !gm_status.ok()) [[unlikely]] \
      return gm_status;                                                         \
  } while (false)

// GM_ASSIGN_OR_RETURN(const Shape shape, Broadcast(a, b));
#define GM_ASSIGN_OR_RETURN(target, ...) GM_ASSIGN_OR_RETURN_VIA(GM_PASTE(gm_result_, __LINE__), target, __VA_ARGS__)
#define GM_ASSIGN_OR_RETURN_VIA(result, target, ...) \
  auto result = (__VA_ARGS__);                       \
  if (!result.ok()) [[unlikely]]                     \
    return std::move(result).status();               \
  target = *std::move(result)
#define GM_PASTE(a, b) GM_PASTE_EXPANDED(a, b)
#define GM_PASTE_EXPANDED(a, b) a##b
