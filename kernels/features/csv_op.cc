// DecodeCSV, for which each string is one record of RFC 4180, and each output one column.

#include "kernels/features/feature_ops.h"
#include "kernels/features/strings.h"
#include "kernels/parallel_try.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

struct Dialect {
  char delimiter;
  bool has_quotes;
  std::string missing;            // Like an empty field, this asks for the column's default.
  std::vector<int64_t> selected;  // The fields that are wanted, or none for all.
};

class FieldReader {
 public:
  FieldReader(const Dialect& dialect, std::string_view record) : dialect_(dialect), rest_(record) { SkipLineEnds(); }

  bool done() const { return rest_.empty() && !after_delimiter_; }

  // The field lasts until the next call.
  StatusOr<std::string_view> Next() {
    const bool quoted = dialect_.has_quotes && rest_.starts_with('"');
    std::string_view field;
    if (quoted) {
      GM_RETURN_IF_ERROR(Unquote());
      field = unquoted_;
    } else {
      field = {rest_.begin(), std::ranges::find_if(rest_, [&](char byte) {
                 return byte == dialect_.delimiter || byte == '\n' || byte == '\r' ||
                        (byte == '"' && dialect_.has_quotes);
               })};
      rest_.remove_prefix(field.size());
    }
    if (!rest_.empty() && rest_[0] != dialect_.delimiter) {
      return InvalidArgument(quoted ? "Quote inside a string has to be escaped by another quote"
                                    : "Unquoted fields cannot have quotes/CRLFs inside");
    }
    after_delimiter_ = rest_.size() == 1;
    if (!rest_.empty()) rest_.remove_prefix(1);
    SkipLineEnds();
    return field;
  }

 private:
  void SkipLineEnds() {
    while (rest_.starts_with('\n') || rest_.starts_with('\r')) rest_.remove_prefix(1);
  }

  // Two quotes in a row stand for one.
  Status Unquote() {
    unquoted_.clear();
    for (;; unquoted_ += '"') {
      const size_t end = rest_.find('"', 1);
      if (end == std::string_view::npos) {
        return InvalidArgument("Quoted field has to end with quote followed by delim or end");
      }
      unquoted_ += rest_.substr(1, end - 1);
      rest_.remove_prefix(end + 1);
      if (!rest_.starts_with('"')) return OkStatus();
    }
  }

  const Dialect& dialect_;
  std::string_view rest_;
  bool after_delimiter_ = false;  // The record ends with one, and so with an empty field.
  std::string unquoted_;
};

Status DecodeRecord(KernelContext& c, const Dialect& dialect, int64_t record) {
  FieldReader reader(dialect, c.input(0).data<std::string>()[record]);
  const bool selects = !dialect.selected.empty();
  int column = 0;
  for (int64_t number = 0; !reader.done() && !(selects && column == c.num_outputs()); ++number) {
    GM_ASSIGN_OR_RETURN(const std::string_view field, reader.Next());
    if ((selects && number != dialect.selected[column]) || column++ >= c.num_outputs()) continue;
    Tensor& output = c.output(column - 1);
    if (!field.empty() && field != dialect.missing) {
      if (ParseElement(field, output, record)) continue;
      return InvalidArgument("Field ", number, " in record ", record, " is not a valid ", output.dtype(), ": ",
                             Excerpt(field));
    }
    const Tensor& fallback = c.input(column);
    if (fallback.size() == 0) {
      return InvalidArgument("Field ", number, " is required but missing in record ", record, "!");
    }
    CopyElements(fallback, 0, output, record, 1);
  }
  if (column == c.num_outputs()) return OkStatus();
  return InvalidArgument("Expect ", c.num_outputs(), " fields but have ", column, " in record ", record);
}

StatusOr<Shapes> ColumnShapes(const ShapeContext& c) {
  for (int i = 1; i < c.num_inputs(); ++i) {
    if (c.shape(i).rank() <= 1 && c.shape(i).num_elements() <= 1) continue;
    return InvalidArgument("There should only be 1 default per field but field ", i - 1, " has shape ", c.shape(i));
  }
  return Shapes(c.num_outputs(), c.shape(0));
}

StatusOr<KernelFunction> MakeDecoder(const KernelSetup& setup) {
  const auto& delimiter = setup.attr<std::string>("field_delim");
  if (delimiter.size() != 1) return InvalidArgument("field_delim should be only 1 char");
  const auto& selected = setup.attr<std::vector<int64_t>>("select_cols");
  if (!selected.empty() && (selected.size() != setup.op.outputs.size() || selected[0] < 0 ||
                            std::ranges::adjacent_find(selected, std::greater_equal()) != selected.end())) {
    return InvalidArgument("select_cols should be strictly increasing indices, one for each output");
  }
  const Dialect dialect{delimiter[0], setup.attr<bool>("use_quote_delim"), setup.attr<std::string>("na_value"),
                        selected};
  return [dialect](KernelContext& c) {
    for (int i = 0; i < c.num_outputs(); ++i) c.AllocateOutput(i, c.shape(0));
    return ParallelTry(c.input(0).size(), kNanosPerString * c.num_outputs(), [&](int64_t begin, int64_t end) -> Status {
      for (int64_t record = begin; record < end; ++record) GM_RETURN_IF_ERROR(DecodeRecord(c, dialect, record));
      return OkStatus();
    });
  };
}

}  // namespace

void AddCsvOp(OpRegistry& ops) {
  ops.Add(
         "DecodeCSV<OUT_TYPE: list(float|double|int32|int64|string) >= 1, field_delim: string = ',',"
         " use_quote_delim: bool = true, na_value: string = '', select_cols: list(int) = []>(records: string,"
         " record_defaults: OUT_TYPE) -> (output: OUT_TYPE)")
      .Shape(ColumnShapes)
      .PreparedKernel(MakeDecoder);
}

}  // namespace graphmill::kernels
