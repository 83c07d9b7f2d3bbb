// Trains a small convolutional net on Fashion-MNIST. A ps task holds the weights, and each of two workers finds the
// gradient for half of every batch.
//
//   fashion_mnist_example [FOLDER]   The four gzip files of the data set. By default, where Debian puts them.

#include <graphmill/graphmill.h>
#include <unistd.h>
#include <zlib.h>

#include <iomanip>
#include <iostream>
#include <numeric>
#include <random>

namespace gm = graphmill;

namespace {

constexpr int kEpochs = 2;
constexpr int kBatch = 100;
constexpr int kTestBatch = 500;
constexpr int kSide = 28;
constexpr int kClasses = 10;
constexpr int kTrainingImages = 60'000;
constexpr int kTestImages = 10'000;
constexpr const char* kWorkers[] = {"/job:worker/task:0", "/job:worker/task:1"};

// An IDX file of bytes starts with its type, its rank and its sizes, which are big-endian.
gm::Tensor ReadIdx(const std::string& path, const gm::Shape& shape) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw std::runtime_error("Cannot open " + path + ". Debian's package dataset-fashion-mnist has the data.");
  std::string expected = {0, 0, 8, static_cast<char>(shape.rank())};
  for (const int64_t size : shape.dims()) {
    for (const int shift : {24, 16, 8, 0}) expected += static_cast<char>(size >> shift);
  }
  std::string header(expected.size(), 0);
  gm::Tensor bytes(gm::uint8, shape);
  if (gzfread(header.data(), header.size(), 1, file.get()) != 1 || header != expected ||
      gzfread(bytes.raw(), bytes.size(), 1, file.get()) != 1) {
    throw std::runtime_error(path + " is damaged, or is not an IDX file of " + ToString(shape) + " bytes.");
  }
  return bytes;
}

struct Examples {
  Examples(const std::string& prefix, int count)
      : images(ReadIdx(prefix + "-images-idx3-ubyte.gz", {count, kSide, kSide})),
        labels(ReadIdx(prefix + "-labels-idx1-ubyte.gz", {count})),
        order(count) {
    std::iota(order.begin(), order.end(), 0);
  }

  // The images and the labels of one batch.
  gm::Operands Batch(int first, int size) const {
    const gm::EagerScope now;
    const std::vector<int> rows(order.begin() + first, order.begin() + first + size);
    return {gm::Gather(images, rows).tensor(), gm::Gather(labels, rows).tensor()};
  }

  gm::Tensor images, labels;
  std::vector<int> order;
};

struct Layer {
  Layer(const char* name, const gm::Shape& shape, int seed)
      : weights(gm::TruncatedNormal(shape, {.seed = seed}) * 0.1, {.name = name}),
        bias(gm::Zeros(shape.From(shape.rank() - 1)), {.name = std::string(name) + "_bias"}) {}

  gm::Value Convolve(const gm::Value& x) const {
    const gm::Value features = gm::Conv2D(x, weights, {.padding = gm::Padding::kSame});
    return gm::Relu(gm::BiasAdd(gm::MaxPool(features, {2, 2}), bias));
  }

  gm::Variable weights, bias;
};

struct Net {
  gm::Value Logits(const gm::Value& images) const {
    const gm::Value pixels = gm::ExpandDims(gm::Cast(images, gm::float32) / 255, -1);
    const gm::Value features = gm::Reshape(second.Convolve(first.Convolve(pixels)), {-1, kFeatures});
    return gm::BiasAdd(gm::MatMul(features, readout.weights), readout.bias);
  }

  static constexpr int kFeatures = kSide / 4 * kSide / 4 * 32;
  Layer first{"first", {3, 3, 1, 16}, 1};
  Layer second{"second", {3, 3, 16, 32}, 2};
  Layer readout{"readout", {kFeatures, kClasses}, 3};
};

// Only on a terminal, where the next line that is printed replaces it.
void ShowProgress(int epoch, int images, float loss) {
  constexpr int kWidth = 40;
  if (isatty(STDOUT_FILENO) == 0) return;
  const int filled = kWidth * images / kTrainingImages;
  std::cout << "\33[Kepoch " << epoch << " [" << std::string(filled, '#') << std::string(kWidth - filled, '.')
            << "] loss " << loss << "\r" << (images == kTrainingImages ? "\33[K" : "") << std::flush;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string folder = argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist";
  Examples training(folder + "/train", kTrainingImages);
  const Examples test(folder + "/t10k", kTestImages);
  const gm::LocalCluster cluster({{"ps", 1}, {"worker", 2}});

  const gm::Graph graph;
  const Net net = gm::On("/job:ps/task:0", [] { return Net(); });
  const gm::Value images = gm::Placeholder(gm::uint8, {-1, kSide, kSide});
  const gm::Value labels = gm::Placeholder(gm::uint8, {-1});
  const gm::Values image_shares = gm::Split(images, std::size(kWorkers));
  const gm::Values label_shares = gm::Split(gm::Cast(labels, gm::int64), std::size(kWorkers));
  gm::Values losses;
  gm::Values hits;
  for (size_t i = 0; i < std::size(kWorkers); ++i) {
    const gm::DeviceScope here(kWorkers[i]);
    const gm::Value logits = net.Logits(image_shares[i]);
    losses.push_back(gm::Mean(gm::SparseSoftmaxCrossEntropy(logits, label_shares[i])));
    hits.push_back(gm::Sum(gm::Cast(gm::ArgMax(logits, 1) == label_shares[i], gm::int32)));
  }
  const gm::Value loss = gm::Mean(losses);
  const gm::Value update = gm::Adam(0.003).Minimize(loss, graph.variables());
  const gm::Value correct = gm::Sum(hits);

  const gm::Session session(cluster.target(), graph);
  session.Run(graph.initializer());
  const gm::PreparedStep train = session.Prepare({loss, update}, {images, labels});
  const gm::PreparedStep evaluate = session.Prepare({correct}, {images, labels});
  std::mt19937 random(1);
  std::cout << std::fixed << std::setprecision(2);
  for (int epoch = 1; epoch <= kEpochs; ++epoch) {
    std::ranges::shuffle(training.order, random);
    for (int first = 0; first < kTrainingImages; first += kBatch) {
      ShowProgress(epoch, first + kBatch, train.Run(training.Batch(first, kBatch))[0].item<float>());
    }
    int right = 0;
    for (int first = 0; first < kTestImages; first += kTestBatch) {
      right += evaluate.Run(test.Batch(first, kTestBatch))[0].item<int>();
    }
    std::cout << "epoch " << epoch << ": test accuracy " << 100.0 * right / kTestImages << "%" << std::endl;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
