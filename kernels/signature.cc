#include "kernels/signature.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include "kernels/dtype_sets.h"

namespace graphmill::kernels {
namespace {

std::optional<DTypeSet> DTypesNamed(std::string_view name) {
  for (const auto& [set_name, set] : kNamedDTypeSets) {
    if (set_name == name) return set;
  }
  const std::optional<DType> dtype = DTypeNamed(name);
  if (!dtype) return std::nullopt;
  return DTypeSet{uint32_t{1} << static_cast<int>(*dtype)};
}

template <class T>
AttrValue Example(bool is_list) {
  return is_list ? AttrValue(std::vector<T>()) : AttrValue(T());
}

// Reads on after a mistake, which Parse() reports at the end.
class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  StatusOr<Signature> Parse() {
    signature_.name = Word();
    if (Accept("<")) Each(">", [&] { signature_.attrs.push_back(Attr()); });
    Expect("(");
    Each(")", [&] { signature_.inputs.push_back(Arg()); });
    Expect("->");
    Expect("(");
    Each(")", [&] { signature_.outputs.push_back(Arg()); });
    Require(rest_.empty());
    if (mistake_) return InvalidArgument("Cannot read the signature \"", text_, "\" before \"", *mistake_, "\"");
    return std::move(signature_);
  }

 private:
  AttrSpec Attr() {
    AttrSpec attr{.name = Word(), .example = DType()};
    if (Accept(":")) Kind(attr);
    if (Accept(">=")) attr.minimum = Integer();
    if (Accept("=")) attr.default_value = Default(attr.example);
    return attr;
  }

  void Kind(AttrSpec& attr) {
    if (Sees("'")) {
      attr.example = std::string();
      do attr.choices.push_back(Quoted());
      while (Accept("|"));
      return;
    }
    const bool is_list = Accept("list(");
    const bool is_type = Accept("type(");
    std::string word = Word();
    const std::string kind = is_type || Sees("|") ? "type" : word;
    // clang-format off
    attr.example = kind == "int"    ? Example<int64_t>(is_list)
                 : kind == "float"  ? Example<float>(is_list)
                 : kind == "bool"   ? Example<bool>(is_list)
                 : kind == "string" ? Example<std::string>(is_list)
                 : kind == "shape"  ? Example<Shape>(is_list)
                 : kind == "tensor" ? Example<Tensor>(is_list)
                 : kind == "func"   ? Example<FunctionName>(is_list)
                                    : Example<DType>(is_list);
    // clang-format on
    if (attr.example.index() == Example<DType>(is_list).index()) {
      for (attr.dtypes = {};; word = Word()) {
        const std::optional<DTypeSet> named = DTypesNamed(word);
        Require(named.has_value());
        attr.dtypes.bits |= named.value_or(DTypeSet()).bits;
        if (!Accept("|")) break;
      }
    }
    if (is_type) Expect(")");
    if (is_list) Expect(")");
  }

  AttrValue Default(const AttrValue& example) {
    if (std::holds_alternative<int64_t>(example)) return Integer();
    if (std::holds_alternative<std::string>(example)) return Quoted();
    if (std::holds_alternative<DType>(example)) return KnownDType(Word());
    if (std::holds_alternative<bool>(example)) {
      if (Accept("true")) return true;
      Expect("false");
      return false;
    }
    if (std::holds_alternative<float>(example)) {
      float value = 0;
      Require(absl::SimpleAtof(Word(), &value));
      return value;
    }
    const bool is_shape = std::holds_alternative<Shape>(example);
    if (is_shape && Accept("unknown")) return Shape::UnknownRank();
    std::vector<int64_t> values;
    Expect("[");
    Each("]", [&] { values.push_back(Integer()); });
    if (is_shape) return Shape(values);
    return values.empty() ? example : AttrValue(values);
  }

  ArgSpec Arg() {
    ArgSpec arg{.name = Word()};
    Expect(":");
    arg.is_ref = Accept("ref ");
    std::string type = Word();
    if (Accept("*")) {
      arg.count_attr = std::exchange(type, Word());
      Require(signature_.FindAttr(arg.count_attr) != nullptr);
    }
    if (signature_.FindAttr(type) != nullptr) {
      arg.type_attr = type;
    } else {
      arg.dtype = KnownDType(type);
    }
    return arg;
  }

  DType KnownDType(const std::string& name) {
    Require(DTypeNamed(name).has_value());
    return DTypeNamed(name).value_or(DType::kInvalid);
  }

  int64_t Integer() {
    int64_t value = 0;
    Require(absl::SimpleAtoi(Word(), &value));
    return value;
  }

  std::string Word() {
    SkipSpaces();
    const auto in_word = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-'; };
    const size_t length = std::ranges::find_if_not(rest_, in_word) - rest_.begin();
    Require(length > 0);
    return Take(length);
  }

  std::string Quoted() {
    Expect("'");
    std::string text = Take(std::min(rest_.find('\''), rest_.size()));
    Expect("'");
    return text;
  }

  template <class ReadOne>
  void Each(std::string_view closer, ReadOne read_one) {
    if (Accept(closer)) return;
    do read_one();
    while (Accept(","));
    Expect(closer);
  }

  std::string Take(size_t length) { return std::string(std::exchange(rest_, rest_.substr(length)).substr(0, length)); }
  void SkipSpaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }
  bool Sees(std::string_view token) {
    SkipSpaces();
    return rest_.starts_with(token);
  }
  bool Accept(std::string_view token) { return Sees(token) && !Take(token.size()).empty(); }
  void Expect(std::string_view token) { Require(Accept(token)); }
  void Require(bool condition) {
    if (!condition && !mistake_) mistake_ = rest_;
  }

  const std::string_view text_;
  std::string_view rest_;
  std::optional<std::string_view> mistake_;
  Signature signature_;
};

}  // namespace

StatusOr<Signature> Signature::Parse(std::string_view text) { return Parser(text).Parse(); }

const AttrSpec* Signature::FindAttr(std::string_view attr) const {
  const auto found = std::ranges::find(attrs, attr, &AttrSpec::name);
  return found == attrs.end() ? nullptr : &*found;
}

}  // namespace graphmill::kernels
