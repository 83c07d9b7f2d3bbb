#include "cli/run_output.h"

#include <absl/strings/str_format.h>

#include "common/printable.h"
#include "common/tensor_text.h"

namespace graphmill::cli {
namespace {

std::string FetchedText(const Fetched& fetched) {
  const Tensor& tensor = fetched.tensor;
  const std::string heading = Cat(OneLine(fetched.name), ": ", tensor.dtype(), tensor.shape());
  if (!fetched.file.empty()) return Cat(heading, " is in ", fetched.file, "\n");
  return Cat(heading, " =", tensor.rank() > 1 ? "\n" : " ", TensorText(tensor), "\n");
}

std::string TimesText(std::vector<double> milliseconds) {
  if (milliseconds.empty()) return "";
  std::ranges::sort(milliseconds);
  return absl::StrFormat("%d more steps: median %.3f ms, fastest %.3f ms, slowest %.3f ms\n", milliseconds.size(),
                         milliseconds[milliseconds.size() / 2], milliseconds.front(), milliseconds.back());
}

template <class T>
void WriteElement(const Tensor& tensor, int64_t index, JsonWriter& json) {
  const T& element = tensor.data<T>()[index];
  if constexpr (std::is_same_v<T, bool>) {
    json.Bool(element);
  } else if constexpr (std::is_integral_v<T>) {
    json.Raw(Cat(+element));
  } else if constexpr (std::is_same_v<T, double>) {
    json.Real(element);
  } else if constexpr (FloatingTypes::kSet.contains(kDTypeOf<T>)) {
    json.Real(static_cast<float>(element));
  } else if constexpr (ComplexTypes::kSet.contains(kDTypeOf<T>)) {
    json.Open('[').Real(element.real()).Real(element.imag()).Close();
  } else {
    json.Value(element);
  }
}

void WriteElements(const Tensor& tensor, JsonWriter& json) {
  json.Open('[');
  for (int64_t index = 0; index < tensor.size(); ++index) {
    const auto write = [&]<class T>() { WriteElement<T>(tensor, index, json); };
    if (!Union<PlainTypes, Types<std::string>>::Visit(tensor.dtype(), write)) json.Value(ElementText(tensor, index));
  }
  json.Close();
}

}  // namespace

std::string RunText(const RunOutput& output) {
  std::string text;
  for (const Fetched& fetched : output.fetched) text += FetchedText(fetched);
  return text + TimesText(output.milliseconds);
}

void WriteJson(const RunOutput& output, JsonWriter& json) {
  json.Open('{').Key("fetches").Open('[');
  for (const auto& [name, file, tensor] : output.fetched) {
    json.Open('{').Field("name", name).Field("dtype", ToString(tensor.dtype())).List("shape", tensor.shape().dims());
    if (file.empty()) {
      WriteElements(tensor, json.Key("values"));
    } else {
      json.Field("file", file);
    }
    json.Close();
  }
  json.Close().Key("repeats_ms").Open('[');
  for (const double milliseconds : output.milliseconds) json.Real(milliseconds);
  json.Close().Close();
}

}  // namespace graphmill::cli
