// The ops that parse Examples into dense, sparse and ragged tensors.

#include "kernels/array/arguments.h"
#include "kernels/array/strided_copy.h"
#include "kernels/features/example.h"
#include "kernels/features/feature_ops.h"
#include "kernels/features/strings.h"
#include "kernels/parallel_try.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

constexpr int kRecords = 0;
constexpr int kNames = 1;
constexpr int kFirstKeys = 2;

// One feature that a node asks for.
struct Feature {
  // A dense feature whose first size is unknown is padded to the longest in the batch.
  enum Form { kSparse, kFixed, kPadded, kRagged };

  bool is_dense() const { return form == kFixed || form == kPadded; }

  Form form;
  DType dtype;
  int values_output;
  int index_output = -1;  // The indices of a sparse feature, or the row splits of a ragged one.
  int shape_output = -1;
  // Of a dense feature:
  int default_input = -1;
  Shape shape;
  int64_t stride = 1;  // The values in all of a fixed shape, or in one step along a padded axis.
};

// In the order of their keys: sparse, dense, ragged.
using Features = std::vector<Feature>;

std::span<const DType> TypesIn(const Operation& op, std::string_view attr) {
  const auto* types = op.attrs.Find<std::vector<DType>>(attr);
  return types != nullptr ? *types : std::span<const DType>();
}

StatusOr<Features> FeaturesOf(const Operation& op) {
  const std::span<const DType> sparse_types = TypesIn(op, "sparse_types");
  const std::span<const DType> dense_types = TypesIn(op, "Tdense");
  const std::span<const DType> ragged_types = TypesIn(op, "ragged_value_types");
  const auto& shapes = op.attr<std::vector<Shape>>("dense_shapes");
  const int sparse = std::ssize(sparse_types);
  const int dense = std::ssize(dense_types);
  const int ragged = std::ssize(ragged_types);
  if (op.Arity(op.def->signature.outputs[0]) != sparse || shapes.size() != dense ||
      TypesIn(op, "ragged_split_types").size() != ragged) {
    return InvalidArgument("The attributes disagree on the number of sparse, dense or ragged features");
  }
  Features features;
  for (int i = 0; i < sparse; ++i)
    features.push_back({Feature::kSparse, sparse_types[i], sparse + i, i, 2 * sparse + i});
  for (int i = 0; i < dense; ++i) {
    const bool padded = shapes[i].rank() > 0 && shapes[i][0] == Shape::kUnknown;
    const Shape step = shapes[i].From(padded ? 1 : 0);
    if (!step.fully_known()) {
      return InvalidArgument("dense_shapes[", i, "] has unknown rank or unknown inner dimensions: ", shapes[i]);
    }
    features.push_back({.form = padded ? Feature::kPadded : Feature::kFixed,
                        .dtype = dense_types[i],
                        .values_output = 3 * sparse + i,
                        .default_input = static_cast<int>(op.inputs.size()) - dense + i,
                        .shape = shapes[i],
                        .stride = step.num_elements()});
  }
  for (int i = 0, output = 3 * sparse + dense; i < ragged; ++i, ++output) {
    features.push_back({Feature::kRagged, ragged_types[i], output, output + ragged});
  }
  return features;
}

StatusOr<Shapes> ParsedShapes(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Features features, FeaturesOf(c.op()));
  const Shape& batch = c.shape(kRecords);
  const int64_t rank = batch.has_rank() ? batch.rank() + 1 : Shape::kUnknown;
  Shapes shapes(c.num_outputs(), {Shape::kUnknown});
  for (const Feature& feature : features) {
    if (feature.is_dense()) shapes[feature.values_output] = batch.Appending(feature.shape);
    if (feature.form != Feature::kSparse) continue;
    shapes[feature.index_output] = {Shape::kUnknown, rank};
    shapes[feature.shape_output] = {rank};
  }
  return shapes;
}

// One run of a node. Its input is a batch of records, or a single one for which the results have no batch axis.
class Parser {
 public:
  Parser(KernelContext& c, const Features& features)
      : c_(c),
        features_(features),
        records_(c.input(kRecords).elements<std::string>()),
        batched_(c.input(kRecords).rank() > 0),
        cells_(DType::kUInt8, {std::ssize(records_), std::ssize(features), sizeof(EncodedList)}),
        offsets_(DType::kInt64, {std::ssize(records_), std::ssize(features)}) {}

  Status Run() {
    GM_RETURN_IF_ERROR(CheckRecords());
    GM_RETURN_IF_ERROR(ReadKeys());
    GM_RETURN_IF_ERROR(CheckDefaults());
    GM_RETURN_IF_ERROR(ForEachRecord(&Parser::Find));
    GM_RETURN_IF_ERROR(AllocateOutputs());
    return ForEachRecord(&Parser::Decode);
  }

 private:
  std::span<EncodedList> lists(int64_t record) {
    return {reinterpret_cast<EncodedList*>(cells_.raw()) + record * features_.size(), features_.size()};
  }
  // Where each feature's values go in its output.
  int64_t* offsets(int64_t record) { return offsets_.data<int64_t>() + record * features_.size(); }

  Status CheckRecords() const {
    const Tensor& names = c_.input(kNames);
    if (c_.input(kRecords).rank() > 1 || names.rank() > 1) {
      return InvalidArgument("Expected serialized and names to be scalars or vectors, got shapes ", c_.shape(kRecords),
                             " and ", names.shape());
    }
    if (names.size() == 0 || names.size() == records_.size()) return OkStatus();
    return InvalidArgument("Expected len(names) == len(serialized), but got: ", names.size(), " vs. ", records_.size());
  }

  // The keys come as a vector for each form, or in older graphs as a scalar for each feature.
  Status ReadKeys() {
    const int end = c_.num_inputs() - static_cast<int>(TypesIn(c_.op(), "Tdense").size());
    keys_.reserve(features_.size());
    for (int input = kFirstKeys; input < end; ++input) {
      for (const std::string& key : c_.input(input).elements<std::string>()) keys_.emplace_back(key);
    }
    if (keys_.size() != features_.size()) {
      return InvalidArgument("There are ", keys_.size(), " keys for ", features_.size(), " features");
    }
    if (const auto* sparse = c_.op().attrs.Find<int64_t>("num_sparse");
        sparse != nullptr &&
        (c_.shape(kFirstKeys) != Shape{*sparse} || c_.shape(kFirstKeys + 1) != Shape{c_.num_inputs() - end})) {
      return InvalidArgument("sparse_keys and dense_keys must be vectors with a key for each feature of their form");
    }
    wanted_.reserve(keys_.size());
    for (int column = 0; column < keys_.size(); ++column) {
      const bool empty_entry_counts = batched_ && !features_[column].is_dense();  // As it does in TensorFlow.
      if (wanted_.emplace(keys_[column], WantedFeature{column, empty_entry_counts}).second) continue;
      return InvalidArgument("The key ", Excerpt(keys_[column]), " is asked for twice");
    }
    return OkStatus();
  }

  Status CheckDefaults() const {
    for (size_t column = 0; column < features_.size(); ++column) {
      const Feature& feature = features_[column];
      if (!feature.is_dense()) continue;
      const Tensor& fallback = c_.input(feature.default_input);
      const bool padded = feature.form == Feature::kPadded;
      if (padded ? fallback.size() == 1 : fallback.size() == 0 || fallback.shape() == feature.shape) continue;
      return InvalidArgument("The default of ", Excerpt(keys_[column]), " has shape ", fallback.shape(), ", but must ",
                             padded ? "be a single element to pad with" : Cat("be empty or ", feature.shape));
    }
    return OkStatus();
  }

  Status ForEachRecord(Status (Parser::*step)(int64_t)) {
    constexpr double kNanosPerFeature = 20;
    constexpr double kNanosPerRecordByte = 0.2;
    const size_t bytes = records_.empty() ? 0 : records_[records_.size() / 2].size();
    const double nanos = kNanosPerFeature * features_.size() + kNanosPerRecordByte * bytes;
    return ParallelTry(std::ssize(records_), nanos, [&](int64_t begin, int64_t end) -> Status {
      for (int64_t record = begin; record < end; ++record) GM_RETURN_IF_ERROR((this->*step)(record));
      return OkStatus();
    });
  }

  Status Malformed(int64_t record) const {
    return InvalidArgument("Could not parse example input, value: ", Excerpt(records_[record]));
  }

  Status Find(int64_t record) {
    const std::span<EncodedList> found = lists(record);
    if (!FindLists(records_[record], wanted_, found)) return Malformed(record);
    for (size_t column = 0; column < found.size(); ++column) {
      if (!Fits(features_[column], found[column])) [[unlikely]] {
        return Misfit(record, column);
      }
    }
    return OkStatus();
  }

  bool Fits(const Feature& feature, const EncodedList& list) const {
    const bool fixed = feature.form == Feature::kFixed;
    if (list.dtype == DType::kInvalid) return !fixed || c_.input(feature.default_input).size() > 0;
    if (list.dtype != feature.dtype) return false;
    return fixed || feature.stride == 0 ? list.count == feature.stride
                                        : feature.stride == 1 || list.count % feature.stride == 0;
  }

  Status Misfit(int64_t record, size_t column) {
    const Feature& feature = features_[column];
    const EncodedList& list = lists(record)[column];
    const Tensor& names = c_.input(kNames);
    const std::string name = Cat("Name: ", names.size() > 0 ? names.data<std::string>()[record] : "<unknown>");
    if (list.dtype == DType::kInvalid) {
      return InvalidArgument(name, ", Feature: ", keys_[column], " (data type: ", feature.dtype,
                             ") is required but could not be found.");
    }
    const std::string where = Cat(name, ", Key: ", keys_[column], ", Index: ", record, ".  ");
    if (list.dtype != feature.dtype) {
      return InvalidArgument(where, "Data types don't match. Expected type: ", feature.dtype,
                             ", Actual type: ", list.dtype);
    }
    return InvalidArgument(where, "Number of ", list.dtype == DType::kString ? "bytes" : ToString(list.dtype),
                           " values ",
                           feature.form == Feature::kFixed ? "!= expected" : "is not a multiple of stride length",
                           ".  Values size: ", list.count, " but output shape: ", feature.shape);
  }

  Status AllocateOutputs() {
    Ints totals(features_.size());
    Ints longest(features_.size());
    for (int64_t record = 0; record < records_.size(); ++record) {
      const std::span<const EncodedList> found = lists(record);
      int64_t* starts = offsets(record);
      for (size_t column = 0; column < found.size(); ++column) {
        starts[column] = std::exchange(totals[column], totals[column] + found[column].count);
        longest[column] = std::max<int64_t>(longest[column], found[column].count);
      }
    }
    values_.reserve(features_.size());
    for (size_t column = 0; column < features_.size(); ++column) {
      GM_RETURN_IF_ERROR(AllocateOutputs(column, totals[column], longest[column]));
    }
    return OkStatus();
  }

  Status AllocateOutputs(size_t column, int64_t total, int64_t longest) {
    const Feature& feature = features_[column];
    const int64_t batch = std::ssize(records_);
    Shape shape = feature.is_dense() ? feature.shape : Shape{total};
    if (feature.form == Feature::kPadded) shape[0] = longest / std::max<int64_t>(feature.stride, 1);
    if (feature.is_dense() && batched_) shape = shape.Inserting(0, batch);
    GM_RETURN_IF_ERROR(shape.Check());
    Tensor& values = c_.AllocateOutput(feature.values_output, shape);
    values_.push_back({&values, feature.form == Feature::kFixed ? feature.stride : longest});

    if (feature.form == Feature::kPadded && total < values.size()) {
      Fill(c_.input(feature.default_input), values, Layout(shape));
    } else if (feature.form == Feature::kSparse) {
      c_.AllocateOutput(feature.index_output, {total, batched_ ? 2 : 1});
      c_.set_output(feature.shape_output,
                    batched_ ? Tensor::Of<int64_t>({2}, {batch, longest}) : Tensor::Of<int64_t>({1}, {longest}));
    } else if (feature.form == Feature::kRagged) {
      Ints splits(batched_ ? batch + 1 : 0, total);
      for (int64_t record = 0; record + 1 < splits.size(); ++record) splits[record] = offsets(record)[column];
      return SetInts(c_, feature.index_output, {std::ssize(splits)}, splits);
    }
    return OkStatus();
  }

  Status Decode(int64_t record) {
    const std::span<const EncodedList> found = lists(record);
    for (size_t column = 0; column < found.size(); ++column) {
      const Feature& feature = features_[column];
      const EncodedList& list = found[column];
      const auto [values, width] = values_[column];
      const int64_t offset = feature.is_dense() ? record * width : offsets(record)[column];
      if (!DecodeList(list, *values, offset)) return Malformed(record);
      if (feature.form == Feature::kFixed && list.dtype == DType::kInvalid) {
        CopyElements(c_.input(feature.default_input), 0, *values, offset, width);
      } else if (feature.form == Feature::kSparse) {
        int64_t* index = c_.output(feature.index_output).data<int64_t>() + offset * (batched_ ? 2 : 1);
        for (int64_t i = 0; i < list.count; ++i) {
          if (batched_) *index++ = record;
          *index++ = i;
        }
      }
    }
    return OkStatus();
  }

  struct Values {
    Tensor* tensor;
    int64_t width;  // Of one record's share, in a dense feature.
  };

  KernelContext& c_;
  const Features& features_;
  const std::span<const std::string> records_;
  const bool batched_;
  // These have an entry for each record and feature. As tensors they are pooled, and count against the memory limit.
  Tensor cells_;
  Tensor offsets_;
  std::vector<std::string_view> keys_;
  WantedFeatures wanted_;
  std::vector<Values> values_;
};

StatusOr<KernelFunction> MakeParser(const KernelSetup& setup) {
  GM_ASSIGN_OR_RETURN(Features features, FeaturesOf(setup.op));
  return [features = std::move(features)](KernelContext& c) { return Parser(c, features).Run(); };
}

}  // namespace

void AddExampleOps(OpRegistry& ops) {
  ops.Add(
         "ParseExampleV2<Tdense: list(float|int64|string), num_sparse: int >= 0,"
         " sparse_types: list(float|int64|string), ragged_value_types: list(float|int64|string),"
         " ragged_split_types: list(int32|int64), dense_shapes: list(shape)>"
         "(serialized: string, names: string, sparse_keys: string, dense_keys: string,"
         " ragged_keys: string, dense_defaults: Tdense) -> (sparse_indices: num_sparse*int64,"
         " sparse_values: sparse_types, sparse_shapes: num_sparse*int64, dense_values: Tdense,"
         " ragged_values: ragged_value_types, ragged_row_splits: ragged_split_types)")
      .StaticShape(ParsedShapes)
      .PreparedKernel(MakeParser);
  // The serving signatures of models from TensorFlow 1 begin with this one.
  ops.Add(
         "ParseExample<Nsparse: int >= 0, Ndense: int >= 0, sparse_types: list(float|int64|string),"
         " Tdense: list(float|int64|string), dense_shapes: list(shape)>(serialized: string, names: string,"
         " sparse_keys: Nsparse*string, dense_keys: Ndense*string, dense_defaults: Tdense) ->"
         " (sparse_indices: Nsparse*int64, sparse_values: sparse_types, sparse_shapes: Nsparse*int64,"
         " dense_values: Tdense)")
      .StaticShape(ParsedShapes)
      .PreparedKernel(MakeParser);
}

}  // namespace graphmill::kernels
