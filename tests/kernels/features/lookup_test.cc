// Tables, and the sparse tensors through which their results reach a model.

#include <map>
#include <random>

#include "tests/kernels/features/calls.h"
#include "tests/support/scratch_folder.h"

namespace graphmill::test {
namespace {

using absl::StatusCode;
using namespace std::string_literals;

class Tables : public testing::Test {
 protected:
  Tensor Make(const char* op, DType key, DType value, Attrs attrs = {}) {
    attrs.Set("key_dtype", key);
    attrs.Set("value_dtype", value);
    attrs.Set("shared_name", Cat("table", made_++));
    return op_(op, {}, std::move(attrs));
  }
  OpRunner::Result Export(const Tensor& table, DType key, DType value) {
    return op_.Run("LookupTableExportV2", {table}, {{"Tkeys", key}, {"Tvalues", value}});
  }

  // The entries of a table from strings to int64s that is read from `text`. By default they are lines and their
  // numbers.
  OpRunner::Result Read(const std::string& text, const Attrs& options = {}) {
    const Tensor table = Make("HashTableV2", DType::kString, DType::kInt64);
    Attrs attrs = {{"key_index", int64_t{-2}}, {"value_index", int64_t{-1}}};
    for (const auto& [name, value] : options) attrs.Set(name, value);
    const Tensor path = Text(folder_.Write("words.txt", text));
    for (int run = 0; run < 2; ++run) {
      GM_RETURN_IF_ERROR(op_.Run("InitializeTableFromTextFileV2", {table, path}, attrs).status());
    }
    return Export(table, DType::kString, DType::kInt64);
  }

  OpRunner op_;
  ScratchFolder folder_;
  int made_ = 0;
};

TEST_F(Tables, AnImmutableOneIsFilledOnce) {
  const Tensor table = Make("HashTableV2", DType::kInt32, DType::kString);
  const auto find = [&] { return op_.Run("LookupTableFindV2", {table, Vector({2, 3, 1}), Text("?")}); };
  const auto fill = [&](const Tensor& keys, const Tensor& values) {
    return op_.Run("LookupTableImportV2", {table, keys, values});
  };
  EXPECT_THAT(fill(Vector({1, 1}), Texts({"a", "b"})),
              FailsWith(StatusCode::kFailedPrecondition, "Key 1 has a and trying to add value b"));
  EXPECT_THAT(fill(Vector({1}), Texts({"a", "b"})), IsInvalid("Expected shape [1] for value"));
  EXPECT_THAT(fill(Longs({1}), Texts({"a"})), IsInvalid("Key must be type int32"));
  EXPECT_THAT(find(), FailsWith(StatusCode::kFailedPrecondition, "Table not initialized"));
  Must(fill(Vector({1, 2, 1}), Texts({"a", "b", "a"})));
  Must(fill(Vector({1, 2}), Texts({"x", "y"})));
  EXPECT_THAT(fill(Vector({1}), Texts({"a"})), FailsWith(StatusCode::kFailedPrecondition, "already initialized"));
  EXPECT_THAT(op_.Run("LookupTableRemoveV2", {table, Scalar(1)}), FailsWith(StatusCode::kUnimplemented, "immutable"));
  ExpectOutputs(find(), {Texts({"b", "?", "a"})});
  op_.step().session().shared->Clear("");
  EXPECT_THAT(find(), FailsWith(StatusCode::kFailedPrecondition, "Table not initialized"));
}

TEST_F(Tables, AreSharedByName) {
  Attrs attrs = {{"key_dtype", DType::kInt64}, {"value_dtype", DType::kInt64}, {"shared_name", "shared"}};
  op_("LookupTableInsertV2", {op_("MutableHashTableV2", {}, attrs), Longs({1}), Longs({2})});
  EXPECT_THAT(op_("LookupTableSizeV2", {op_("MutableHashTableV2", {}, attrs)}), IsTensor(Scalar<int64_t>(1)));
  attrs.Set("value_dtype", DType::kFloat);
  EXPECT_THAT(op_.Run("MutableHashTableV2", {}, attrs), IsInvalid("Conflicting key/value dtypes"));
}

TEST_F(Tables, AMutableOneAgreesWithAMapThroughChangesAndCheckpoints) {
  const auto make = [&] {
    return Make("MutableHashTableOfTensorsV2", DType::kInt64, DType::kInt64, {{"value_shape", Shape{2}}});
  };
  Tensor table = make();
  std::map<int64_t, int64_t> model;
  std::mt19937 random(1);
  for (int64_t step = 0; step < 500; ++step) {
    const int64_t a = random() % 30;
    const int64_t b = random() % 30;
    const auto value = [&](int64_t key, int64_t fallback) { return model.contains(key) ? model[key] : fallback; };
    ASSERT_THAT(op_("LookupTableFindV2", {table, Longs({a, b}), Pairs({-1, -1, -2, -2})}),
                IsTensor(Pairs({value(a, -1), value(a, -1), value(b, -2), value(b, -2)})));
    if (step % 50 == 0) {
      const std::vector<Tensor> saved = Must(Export(table, DType::kInt64, DType::kInt64));
      ASSERT_EQ(saved[0].size(), model.size());
      table = make();
      op_("LookupTableInsertV2", {table, Longs({a}), Pairs({7, 7})});
      op_("LookupTableImportV2", {table, saved[0], saved[1]});
    } else if (random() % 3 == 0) {
      op_("LookupTableRemoveV2", {table, Longs({a, b})});
      model.erase(a);
      model.erase(b);
    } else {
      op_("LookupTableInsertV2", {table, Longs({a, b}), Pairs({step, step, -step, -step})});
      model[a] = step;
      model[b] = -step;
    }
  }
}

TEST_F(Tables, ReadVocabulariesAsTensorFlowDoes) {
  for (const char* text : {"a\nb c\n", "a\r\nb c\r\n", "a\nb c", "a\nb c\r", "a\nb c\n\r"}) {
    ExpectOutputs(Read(text), {Texts({"a", "b c"}), Longs({0, 1})});
  }
  ExpectOutputs(Read("a\rb\r\r\n"), {Texts({"a\rb\r"}), Longs({0})});
  ExpectOutputs(Read("\xef\xbb\xbfx\n"), {Texts({"\xef\xbb\xbfx"}), Longs({0})});
  ExpectOutputs(Read("a\nb\n\n", {{"vocab_size", int64_t{1}}, {"offset", int64_t{5}}}), {Texts({"a"}), Longs({5})});
  const Attrs columns = {{"key_index", int64_t{1}}, {"value_index", int64_t{0}}};
  ExpectOutputs(Read("7\ta\tx\n-1\t\n", columns), {Texts({"a", ""}), Longs({7, -1})});

  EXPECT_THAT(Read("a\n\r\nb\n"), IsInvalid("words.txt at line 2: empty line"));
  EXPECT_THAT(Read("a\n", {{"vocab_size", int64_t{2}}}), IsInvalid("expected 2 but got 1"));
  EXPECT_THAT(Read("7\n", columns), IsInvalid("Invalid number of columns"));
  EXPECT_THAT(Read("x\ta\n", columns), IsInvalid("Field 'x' is not a valid int64"));
  EXPECT_THAT(Read("a\n", {{"key_index", int64_t{-1}}}), IsInvalid("cannot be the file's line numbers"));
  EXPECT_THAT(Read("a\na\n"), FailsWith(StatusCode::kFailedPrecondition, "different value for same key"));
  EXPECT_THAT(Read(""), FailsWith(StatusCode::kOutOfRange, "has no lines"));
  op_.step().session().files = kernels::FileAccess::None();
  EXPECT_THAT(Read("a\n"), FailsWith(StatusCode::kPermissionDenied, ""));
}

TEST(SparseOps, RearrangeElements) {
  const Tensor shape = Longs({2, 2});
  const Tensor backwards = Pairs({1, 0, 0, 1});
  const Tensor values = Texts({"a", "b"});
  ExpectOutcomes({
      {"SparseToDense", {Vector({0, 2}), Vector({3}), Scalar(7), Scalar(1)}, Gives(Vector({7, 1, 7}))},
      {"SparseToDense",
       {backwards, shape, values, Text("")},
       Gives(Texts({"", "b", "a", ""}).Reshaped({2, 2})),
       {{"validate_indices", false}}},
      {"SparseToDense", {backwards, shape, values, Text("")}, Refused{"indices[1] = [0,1] is out of order"}},
      {"SparseToDense", {Pairs({1, 0, 1, 0}), shape, values, Text("")}, Refused{"is repeated"}},
      {"SparseToDense",
       {Pairs({0, 2}), shape, Scalar(1), Scalar(0)},
       Refused{"out of bounds: need 0 <= index < [2,2]"}},
      {"SparseReorder", {backwards, values, shape}, Gives(Pairs({0, 1, 1, 0}), Texts({"b", "a"}))},
      {"SparseReorder", {backwards, Texts({"a"}), shape}, Refused{"1 values for 2 indices"}},
      {"SparseSlice",
       {backwards, values, shape, Longs({0, 1}), Longs({9, 9})},
       Gives(Pairs({0, 0}), Texts({"b"}), Longs({2, 1}))},
      {"SparseFillEmptyRowsGrad", {Longs({2, 0}), Vector({1, 2, 3, 4})}, Gives(Vector({3, 1}), Scalar(6))},
      {"SparseFillEmptyRowsGrad", {Longs({1}), Vector({1})}, Refused{"is not in [0, 1)"}},
  });
}

TEST(SparseOps, MultiplyAsTheirDenseFormsDo) {
  OpRunner op;
  const Tensor indices = Pairs({2, 0, 0, 1, 0, 2, 2, 1});
  const Tensor values = Vector({1, 2, 3, 4});
  const Tensor a = op("SparseToDense", {indices, Longs({3, 3}), values, Scalar(0)}, {{"validate_indices", false}});
  // So many columns take blocks of each width.
  const Tensor b = op("Range", {Scalar(0), Scalar(3 * 43), Scalar(1)});
  for (const bool adjoint : {false, true}) {
    const Tensor matrix = b.Reshaped(adjoint ? Shape{43, 3} : Shape{3, 43});
    EXPECT_THAT(op("SparseTensorDenseMatMul", {indices, values, Longs({3, 3}), matrix},
                   {{"adjoint_a", adjoint}, {"adjoint_b", adjoint}}),
                IsTensor(op("MatMul", {a, matrix}, {{"transpose_a", adjoint}, {"transpose_b", adjoint}})));
  }
  ExpectOutcomes({
      {"SparseTensorDenseMatMul", {indices, values, Longs({2, 3}), a}, Refused{"[2,0] is out of bounds"}},
      {"SparseTensorDenseMatMul", {indices, values, Longs({3, 4}), a}, Refused{"does not match: 4 vs. 3"}},
  });
}

TEST(SparseOps, CrossFeaturesAsTensorFlowDoes) {
  const auto giving = [](DType dtype) {
    return Attrs{{"N", int64_t{1}},
                 {"sparse_types", std::vector{DType::kString}},
                 {"hashed_output", dtype == DType::kInt64},
                 {"num_buckets", int64_t{0}},
                 {"hash_key", int64_t{956888297470}},
                 {"out_type", dtype},
                 {"internal_type", DType::kInt64}};
  };
  std::vector<Tensor> columns = {Pairs({1, 0, 1, 1}), Texts({"a", "b"}), Longs({2, 2}), Pairs({1, 2, 3, -4})};
  const Tensor places = Pairs({1, 0, 1, 1, 1, 2, 1, 3});
  ExpectOutcomes({
      {"SparseCross", columns, Gives(places, Texts({"a_X_3", "a_X_-4", "b_X_3", "b_X_-4"}), Longs({2, 4})),
       giving(DType::kString)},
      {"SparseCross", columns,
       Gives(places, Longs({9216350530976061679, 7364452007975775080, 9204035953345268157, 8761444458487549663}),
             Longs({2, 4})),
       giving(DType::kInt64)},
      {"SparseCrossV2",
       {Pairs({1, 2}), Texts({"a"}).Reshaped({1, 1}), Text("")},
       Gives(Pairs({0, 0, 0, 1}), Texts({"1a", "2a"}), Longs({1, 2})),
       {{"N", int64_t{0}}, {"sparse_types", std::vector<DType>()}}},
  });
  columns[3] = Pairs({1, 2});
  ExpectOutcomes({{"SparseCross", columns, Refused{"Expected batch size 2 got 1"}, giving(DType::kInt64)}});

  Attrs dense = giving(DType::kInt64);
  dense.Set("N", int64_t{0});
  dense.Set("sparse_types", std::vector<DType>());
  EXPECT_THAT(OpRunner().Run("SparseCross", std::vector(64, Pairs({1, 2})), dense),
              FailsWith(StatusCode::kResourceExhausted, "more crosses than can be counted"));
}

TEST(SparseOps, ComeBackFromEitherSerializedForm) {
  OpRunner op;
  const std::vector<Tensor> sparse = {Pairs({0, 1, 2, 0}), Texts({"a", "bc"}), Longs({3, 2})};
  const Attrs strings = {{"dtype", DType::kString}};
  for (const DType form : {DType::kString, DType::kVariant}) {
    const Attrs packing = {{"out_type", form}};
    for (const char* pack : {"SerializeSparse", "SerializeManySparse"}) {
      ExpectOutputs(op.Run("DeserializeSparse", {op(pack, sparse, packing)}, strings), sparse);
    }
    const Tensor whole = op("SerializeSparse", sparse, packing);
    const Tensor other = op("SerializeSparse", {Pairs({0, 4}), Texts({"d"}), Longs({1, 5})}, packing);
    ExpectOutputs(
        op.Run("DeserializeSparse", {op("Pack", {other, whole})}, strings),
        {Tensor::Of<int64_t>({3, 3}, {0, 0, 4, 1, 0, 1, 1, 2, 0}), Texts({"d", "a", "bc"}), Longs({2, 3, 5})});
    const Tensor row = op("SerializeManySparse", sparse, packing).Row(0);
    ExpectOutcomes({
        {"DeserializeSparse", {op("Pack", {whole, row})}, Refused{"Inconsistent rank"}, strings},
        {"DeserializeSparse", {whole}, Refused{"Requested type float"}, {{"dtype", DType::kFloat}}},
        {"DeserializeSparse", {Tensor(form, {3})}, Refused{"SparseTensor[0]"}, strings},
    });
  }
  const Tensor values = op("SerializeSparse", sparse).Row(1);
  EXPECT_THAT(values, IsTensor(Text("\x08\7\x12\4\x12\2\x08\2\x22\5\1\2abc"s)));
  ExpectOutcomes({
      {"SerializeManySparse", {Pairs({}), Texts({}), Longs({0, 2})}, Gives(Tensor(DType::kString, {0, 3}))},
      {"ParseTensor", {values}, Gives(sparse[1]), {{"out_type", DType::kString}}},
      {"ParseTensor", {op("SerializeTensor", {Scalar(1)})}, Refused{"Type mismatch"}, {{"out_type", DType::kString}}},
  });
}

TEST(RaggedOps, CountRowsAndConvert) {
  const auto forms = [](std::vector<std::string> names) { return Attrs{{"row_partition_types", std::move(names)}}; };
  const Attrs by_ids = forms({"FIRST_DIM_SIZE", "VALUE_ROWIDS"});
  const Tensor values = Longs({1, 2, 3, 4});
  const Tensor zero = Scalar<int64_t>(0);
  const Tensor three = Scalar<int64_t>(3);
  ExpectOutcomes({
      {"DenseBincount", {Longs({0, 0, 2, 5}), three, Longs({})}, Gives(Longs({2, 0, 1}))},
      {"DenseBincount",
       {Pairs({0, 0, 2, 1}), three, Pairs({1, 2, 3, 4})},
       Gives(Longs({3, 0, 0, 0, 4, 3}).Reshaped({2, 3}))},
      {"DenseBincount", {Longs({-1}), three, Longs({})}, Refused{"non-negative"}},
      {"RaggedTensorToSparse",
       {Longs({0, 3, 3, 4}), values},
       Gives(Pairs({0, 0, 0, 1, 0, 2, 2, 0}), values, Longs({3, 3}))},
      {"RaggedTensorToSparse", {Longs({0, 5}), values}, Refused{"must ascend from 0 to 4"}},
      {"RaggedTensorToTensor",
       {Longs({-1, 2}), values, zero, three, Longs({0, 0, 0, 2})},
       Gives(Pairs({1, 2, 0, 0, 4, 0})),
       by_ids},
      {"RaggedTensorToTensor",
       {Scalar(-1), Pairs({1, 2}), Longs({8, 9}), Longs({0, 0, 1})},
       Gives(Longs({8, 9, 1, 2}).Reshaped({2, 1, 2})),
       forms({"ROW_SPLITS"})},
      {"RaggedTensorToTensor", {Scalar(-1), values, zero, three, Longs({0, 1, 0, 2})}, Refused{"sorted"}, by_ids},
  });
}

}  // namespace
}  // namespace graphmill::test
