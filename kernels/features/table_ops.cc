// The ops on a Table.

#include <fcntl.h>

#include "common/turn.h"
#include "kernels/features/feature_ops.h"
#include "kernels/features/strings.h"
#include "kernels/features/table.h"
#include "kernels/features/vocabulary.h"
#include "kernels/state/families.h"

namespace graphmill::kernels {
namespace {

Status CheckTypes(const Table& table, DType key_dtype, DType value_dtype) {
  const Table::Options& options = table.options();
  if (options.key_dtype == key_dtype && options.value_dtype == value_dtype) return OkStatus();
  return InvalidArgument("Conflicting key/value dtypes ", key_dtype, "->", value_dtype, " with ", options.key_dtype,
                         "->", options.value_dtype, " for table ", table.name().name);
}

template <bool kMutable>
StatusOr<KernelFunction> MakeTable(const KernelSetup& setup) {
  Table::Options options{setup.attr<DType>("key_dtype"), setup.attr<DType>("value_dtype"), {}, kMutable};
  if (const Shape* shape = setup.op.attrs.Find<Shape>("value_shape")) {
    if (shape->rank() != 1 || !shape->fully_known()) {
      return InvalidArgument("Default value must be a vector, got shape ", *shape);
    }
    options.value_shape = *shape;
  }
  const bool shared = !setup.attr<std::string>("shared_name").empty() || setup.attr<bool>("use_node_name_sharing");
  ResourceStore& store = shared ? *setup.session.shared : setup.session.of_nodes;
  GM_ASSIGN_OR_RETURN(const std::shared_ptr<Table> table, store.FindOrMake<Table>(LastingName(setup), options));
  GM_RETURN_IF_ERROR(CheckTypes(*table, options.key_dtype, options.value_dtype));
  return GivingHandle(table);
}

Status InitializeFromFile(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Table * table, c.resource<Table>(0));
  const Table::Options& options = table->options();
  if (options.is_mutable) return InvalidArgument("Table ", table->name().name, " is mutable, so is not initializable");
  const auto& delimiter = c.attr<std::string>("delimiter");
  if (delimiter.size() != 1) return InvalidArgument("delimiter should be only 1 char");
  GM_ASSIGN_OR_RETURN(const std::string_view path, ScalarString(c, 1, "filename"));
  if (path.empty()) return InvalidArgument("filename cannot be empty.");

  BeforeSlowWork();
  GM_ASSIGN_OR_RETURN(const File file, c.step().session().files.Open(std::string(path), O_RDONLY));
  if (table->size() > 0) return OkStatus();
  GM_ASSIGN_OR_RETURN(const std::string text, file.ReadToEnd());
  const VocabularyFormat format{.key = {options.key_dtype, c.attr<int64_t>("key_index")},
                                .value = {options.value_dtype, c.attr<int64_t>("value_index")},
                                .delimiter = delimiter[0],
                                .lines = c.attr<int64_t>("vocab_size"),
                                .offset = c.attr<int64_t>("offset")};
  GM_ASSIGN_OR_RETURN(const auto entries, ParseVocabulary(text, format, path));
  const Status status = table->Import(entries.first, entries.second);
  // Another worker may have been quicker.
  return status.ok() || table->size() > 0 ? OkStatus() : Prefixed(path, status);
}

// The values of a table of vectors have an axis more than the keys, which only the default can tell.
Shape FoundShape(const ShapeContext& c) { return c.shape(2) == Shape() ? c.shape(1) : Shape::UnknownRank(); }

Status Find(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Table* table, c.resource<Table>(0));
  return SetOutput(c, 0, table->Find(c.input(1), c.input(2)));
}

template <Status (Table::*kChange)(const Tensor&, const Tensor&)>
Status Change(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Table * table, c.resource<Table>(0));
  return (table->*kChange)(c.input(1), c.input(2));
}

Status Remove(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Table * table, c.resource<Table>(0));
  return table->Remove(c.input(1));
}

Shapes ExportedShapes(const ShapeContext&) { return {Shape::UnknownDims(1), Shape::UnknownRank()}; }

Status Export(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Table* table, c.resource<Table>(0));
  GM_RETURN_IF_ERROR(CheckTypes(*table, c.op().outputs[0].dtype, c.op().outputs[1].dtype));
  GM_ASSIGN_OR_RETURN(auto entries, table->Export());
  c.set_output(0, std::move(entries.first));
  return SetOutput(c, 1, std::move(entries.second));
}

Status Size(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Table* table, c.resource<Table>(0));
  return SetOutput(c, 0, Tensor::Scalar(table->size()));
}

}  // namespace

void AddTableOps(OpRegistry& ops) {
  const auto add = [&](std::string_view signature) { return ops.Add(signature).Stateful().StaticShape(ScalarOutputs); };
  const auto table = [](const char* name, const char* values) {
    return Cat(name,
               "<container: string = '', shared_name: string = '', use_node_name_sharing: bool = false,"
               " key_dtype: int32|int64|string, value_dtype: ",
               values, ">() -> (table_handle: resource)");
  };
  add(table("HashTableV2", "plain|string")).PreparedKernel(MakeTable<false>);
  add(table("MutableHashTableV2", "plain|string|variant")).PreparedKernel(MakeTable<true>);
  add(table("MutableHashTableOfTensorsV2", "plain|string, value_shape: shape = []")).PreparedKernel(MakeTable<true>);

  add("InitializeTableFromTextFileV2<key_index: int >= -2, value_index: int >= -2, vocab_size: int >= -1 = -1,"
      " delimiter: string = '\t', offset: int = 0>(table_handle: resource, filename: string) -> ()")
      .Kernel(InitializeFromFile);
  add("LookupTableImportV2<Tin, Tout>(table_handle: resource, keys: Tin, values: Tout) -> ()")
      .Kernel(Change<&Table::Import>);
  add("InitializeTableV2<Tkey, Tval>(table_handle: resource, keys: Tkey, values: Tval) -> ()")
      .Kernel(Change<&Table::Import>);
  add("LookupTableInsertV2<Tin, Tout>(table_handle: resource, keys: Tin, values: Tout) -> ()")
      .Kernel(Change<&Table::Insert>);
  add("LookupTableRemoveV2<Tin>(table_handle: resource, keys: Tin) -> ()").Kernel(Remove);
  add("LookupTableSizeV2(table_handle: resource) -> (size: int64)").Kernel(Size);
  add("LookupTableFindV2<Tin, Tout>(table_handle: resource, keys: Tin, default_value: Tout) -> (values: Tout)")
      .StaticShape(FoundShape)
      .Kernel(Find);
  add("LookupTableExportV2<Tkeys, Tvalues>(table_handle: resource) -> (keys: Tkeys, values: Tvalues)")
      .StaticShape(ExportedShapes)
      .Kernel(Export);
}

}  // namespace graphmill::kernels
