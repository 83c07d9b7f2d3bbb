// Random programs with nested loops, branches and calls give the same values however they are dealt over tasks.

#include <array>
#include <random>

#include "kernels/math/elementwise.h"
#include "tests/master/three_workers.h"

namespace graphmill::test {
namespace {

constexpr int kModulus = 1009;
constexpr int kMostTrips = 4;

struct Statement;

// Takes three numbers and gives two. Operands count through the arguments and then the statements' results.
struct Block {
  std::vector<Statement> statements;
  std::array<int, 2> results;
};

struct Statement {
  enum Kind { kConstant, kArithmetic, kCall, kBranch, kLoop };

  Kind kind;
  Form form;
  int constant;
  int selector;  // The operand that decides the branch, or the number of trips.
  std::array<int, 3> operands;
  std::vector<Block> blocks;
};

Block RandomBlock(std::mt19937& random, int depth) {
  const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
  Block block;
  int values = 3;
  for (int count = below(4) + depth; count > 0; --count) {
    Statement statement{static_cast<Statement::Kind>(below(depth > 0 ? 5 : 2)),
                        static_cast<Form>(below(2)),
                        below(kModulus),
                        below(values),
                        {below(values), below(values), values - 1}};
    const int blocks = statement.kind == Statement::kBranch ? 2 : statement.kind >= Statement::kCall ? 1 : 0;
    for (int i = 0; i < blocks; ++i) statement.blocks.push_back(RandomBlock(random, depth - 1));
    values += blocks > 0 ? 2 : 1;
    block.statements.push_back(std::move(statement));
  }
  block.results = {values - 1, below(values)};
  return block;
}

std::vector<int> Evaluate(const Block& block, std::vector<int> values) {
  for (const Statement& s : block.statements) {
    std::vector<int> in = {values[s.operands[0]], values[s.operands[1]], values[s.operands[2]]};
    std::vector<int> out = {in[0], in[1]};
    if (s.kind == Statement::kConstant) out = {s.constant};
    if (s.kind == Statement::kArithmetic) out = {(in[0] * in[1] + in[2]) % kModulus};
    if (s.kind == Statement::kCall) out = Evaluate(s.blocks[0], in);
    if (s.kind == Statement::kBranch) out = Evaluate(s.blocks[values[s.selector] % 2], in);
    for (int trip = 0; s.kind == Statement::kLoop && trip < values[s.selector] % kMostTrips; ++trip) {
      out = Evaluate(s.blocks[0], {out[0], out[1], in[2]});
    }
    values.insert(values.end(), out.begin(), out.end());
  }
  return {values[block.results[0]], values[block.results[1]]};
}

Tensor Number(DType dtype, int value) { return kernels::CastTo(dtype, Scalar(value)); }

Outs Emit(GraphBuilder& g, const Block& block, Outs values);

Outs Emit(GraphBuilder& g, const Statement& s, const Outs& values) {
  const Outs in = {values[s.operands[0]], values[s.operands[1]], values[s.operands[2]]};
  const auto number = [&](int value) { return g.Constant(Number(in[0].dtype, value)); };
  const auto modulo = [&](const Out& value, int divisor) { return g.Op("FloorMod", {value, number(divisor)}); };
  const auto body = [&](int index) {
    return [&, index](const Outs& arguments) { return Emit(g, s.blocks[index], arguments); };
  };
  switch (s.kind) {
    case Statement::kConstant:
      return {number(s.constant)};
    case Statement::kArithmetic:
      return {modulo(g.Op("AddV2", {g.Op("Mul", {in[0], in[1]}), in[2]}), kModulus)};
    case Statement::kCall:
      return g.Call(in, body(0));
    case Statement::kBranch:
      return g.Cond(s.form, g.Op("Equal", {modulo(values[s.selector], 2), number(0)}), in, body(0), body(1));
    default:
      const auto test = [&](const Outs& v) { return Outs{g.Op("Less", {v[0], v[4]})}; };
      const auto step = [&](const Outs& v) {
        const Outs next = body(0)({v[1], v[2], v[3]});
        return Outs{g.Op("AddV2", {v[0], number(1)}), next[0], next[1]};
      };
      const Outs last =
          g.While(s.form, {number(0), in[0], in[1]}, {in[2], modulo(values[s.selector], kMostTrips)}, test, step);
      return {last[1], last[2]};
  }
}

Outs Emit(GraphBuilder& g, const Block& block, Outs values) {
  for (const Statement& statement : block.statements) {
    const Outs results = Emit(g, statement, values);
    values.insert(values.end(), results.begin(), results.end());
  }
  return {values[block.results[0]], values[block.results[1]]};
}

class RandomGraphs : WithGpus, public ThreeWorkers {
 protected:
  // `deal` gives each node its device. The numbers are small enough for any `dtype` to hold exactly.
  void Check(int seed, DType dtype, const std::function<std::string(std::mt19937&)>& deal) {
    std::mt19937 random(seed);
    const Block program = RandomBlock(random, 3);
    GraphBuilder g;
    g.device = [&] { return deal(random); };
    const Outs inputs = {g.Placeholder(dtype), g.Placeholder(dtype), g.Placeholder(dtype)};
    const Outs outputs = Emit(g, program, inputs);
    TestSession session(cluster_.target({"worker", seed % 3}), g, config_);
    for (int round = 0; round < 3; ++round) {
      SCOPED_TRACE(Cat("seed ", seed, ", round ", round));
      const std::vector<int> numbers = {seed + round, 7 * seed % kModulus, 100 + 3 * round};
      Feeds feeds;
      for (int i = 0; i < 3; ++i) feeds.emplace_back(inputs[i], Number(dtype, numbers[i]));
      // A traced step runs the graph as it is, and any other runs it simplified.
      session.options.set_trace_level(round == 2 ? tensorflow::RunOptions::FULL_TRACE
                                                 : tensorflow::RunOptions::NO_TRACE);
      const std::vector<int> expected = Evaluate(program, numbers);
      ASSERT_THAT(Must(session.Run(outputs, feeds)).values,
                  testing::ElementsAre(IsTensor(Number(dtype, expected[0])), IsTensor(Number(dtype, expected[1]))));
    }
  }

  // Some nodes are left to the placer.
  static std::string AnyTask(std::mt19937& random) {
    return random() % 4 == 0 ? "" : OnTask(static_cast<int>(random() % 3));
  }
};

TEST_F(RandomGraphs, GiveTheSameValuesOnOneTaskAsDealtOverThree) {
  for (int seed = 0; seed < 150 && !HasFailure(); ++seed) {
    Check(seed, DType::kInt32, [](std::mt19937&) { return ""; });
    Check(seed, DType::kInt32, AnyTask);
  }
}

TEST_F(RandomGraphs, GiveTheSameValuesDealtOverGpus) {
  config_.set_allow_soft_placement(true);
  const auto any_device = [](std::mt19937& random) {
    return std::array{"", "/CPU:0", "/GPU:0", "/GPU:0", "/GPU:1"}[random() % 5];
  };
  for (int seed = 0; seed < 20 && !HasFailure(); ++seed) {
    Check(seed, DType::kFloat, [](std::mt19937&) { return "/GPU:0"; });
    Check(seed, DType::kFloat, any_device);
    Check(seed, DType::kDouble, [&](std::mt19937& random) { return AnyTask(random) + any_device(random); });
  }
}

}  // namespace
}  // namespace graphmill::test
