#include "client/graph.h"

#include <re2/re2.h>

#include <absl/strings/numbers.h>

#include "client/internal/context.h"
#include "client/op.h"
#include "client/variable.h"

namespace graphmill {
namespace {

using internal::GraphData;

internal::ValueData& Own(const GraphData& graph, const Value& value) {
  if (!value.is_eager() && value.data().node->block->graph == &graph) return value.data();
  throw Error(InvalidArgument(value, " is not a value of this graph"));
}

std::optional<std::string> NameOf(const std::any& item) {
  if (const auto* value = std::any_cast<Value>(&item); value != nullptr && value->defined() && !value->is_eager())
    return value->name();
  if (const auto* node = std::any_cast<Node>(&item)) return node->name();
  if (const auto* variable = std::any_cast<Variable>(&item)) return variable->name();
  return std::nullopt;
}

}  // namespace

Graph::Graph() : data_(std::make_shared<GraphData>()) {}

Graph::~Graph() {
  const std::lock_guard lock(data_->mutex);
  data_->collections.clear();
  data_->recordings.clear();
}

bool Graph::is_current() const { return internal::CurrentContext().block.get() == &data_->top; }

std::vector<Node> Graph::nodes() const {
  const std::lock_guard lock(data_->mutex);
  std::vector<Node> handles;
  for (const auto& node : data_->top.nodes) handles.push_back(Handle(*node));
  return handles;
}

Node Graph::node(std::string_view name) const {
  const std::lock_guard lock(data_->mutex);
  const auto found = data_->top.by_name.find(name);
  if (found == data_->top.by_name.end()) throw Error(NotFound("The graph has no node named '", name, "'"));
  return Handle(*found->second);
}

Value Graph::value(std::string_view name) const {
  const size_t colon = name.rfind(':');
  int port = 0;
  if (colon != std::string_view::npos && !absl::SimpleAtoi(ToAbsl(name.substr(colon + 1)), &port)) {
    throw Error(InvalidArgument("'", name, "' is not of the form 'node' or 'node:0'"));
  }
  const Node found = node(name.substr(0, colon));
  return colon == std::string_view::npos && found.data().outputs.empty() ? Value(found) : found.output(port);
}

std::string Graph::UniqueName(std::string_view name, bool mark_as_used) const {
  const std::lock_guard lock(data_->mutex);
  return data_->top.UniqueName(Cat(is_current() ? internal::CurrentContext().prefix : "", name), mark_as_used);
}

std::vector<Variable> Graph::variables() const {
  const std::lock_guard lock(data_->mutex);
  std::vector<Variable> all;
  for (const internal::VariableData& variable : data_->variables) all.push_back(Variable(variable));
  return all;
}

Value Graph::initializer(Location where) const {
  const std::lock_guard lock(data_->mutex);
  if (data_->initializer == nullptr) {
    const GraphScope at_the_top(*this);
    Values initializers;
    for (const internal::VariableData& variable : data_->variables)
      initializers.push_back(Handle(variable.initializer->done));
    data_->initializer = Group(initializers, where).Named("init").data().node;
  }
  return Handle(data_->initializer->done);
}

void Graph::Finalize(bool finalized) const {
  const std::lock_guard lock(data_->mutex);
  if (finalized && !data_->variables.empty()) initializer();  // So that asking for it later changes nothing.
  data_->finalized = finalized;
}

bool Graph::finalized() const {
  const std::lock_guard lock(data_->mutex);
  return data_->finalized;
}

void Graph::PreventFeeding(const Value& value) const { Own(*data_, value).feedable = false; }
void Graph::PreventFetching(const Value& value) const { Own(*data_, value).node->fetchable = false; }

bool Graph::IsFeedable(const Value& value) const {
  const internal::ValueData& own = Own(*data_, value);
  return own.feedable && own.port != internal::kDonePort && own.node->block == &data_->top;
}

bool Graph::IsFetchable(const Value& value) const {
  const internal::NodeData& node = *Own(*data_, value).node;
  return node.fetchable && node.block == &data_->top;
}

void Graph::AddToCollection(const std::string& key, std::any item) const {
  const internal::Editing editing(*data_);
  data_->collections[key].push_back(std::move(item));
}

std::vector<std::any> Graph::Collection(const std::string& key) const {
  const std::lock_guard lock(data_->mutex);
  const auto found = data_->collections.find(key);
  return found == data_->collections.end() ? std::vector<std::any>() : found->second;
}

std::vector<std::any> Graph::Collection(const std::string& key, const std::string& scope) const {
  const RE2 pattern(scope, RE2::Quiet);
  if (!pattern.ok()) throw Error(InvalidArgument("'", scope, "' is not a regular expression: ", pattern.error()));
  std::vector<std::any> items = Collection(key);
  std::erase_if(items, [&](const std::any& item) {
    const std::optional<std::string> name = NameOf(item);
    return !name || !pattern.Match(*name, 0, name->size(), RE2::ANCHOR_START, nullptr, 0);
  });
  return items;
}

std::vector<std::any>& Graph::MutableCollection(const std::string& key) const {
  const std::lock_guard lock(data_->mutex);
  return data_->collections[key];
}

std::vector<std::string> Graph::CollectionKeys() const {
  const std::lock_guard lock(data_->mutex);
  std::vector<std::string> keys;
  for (const auto& [key, items] : data_->collections) keys.push_back(key);
  return keys;
}

int Graph::producer_version() const { return GraphData::kProducerVersion; }

}  // namespace graphmill
