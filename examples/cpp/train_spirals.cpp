/// Trains a small network to tell three interleaved spirals apart.
#include <jute/jute.h>

#include <cmath>
#include <cstdio>
#include <numbers>
#include <span>
#include <vector>

namespace {

using jute::Var;

constexpr int kClasses = 3, kPoints = 300, kHidden = 64, kSteps = 400;
constexpr double kRate = 0.2, kMomentum = 0.9;

Var scores_of(const Var& points, const std::vector<Var>& weights) {
  const Var hidden = jute::tanh(jute::matmul(points, weights[0]) + weights[1]);
  return jute::matmul(hidden, weights[2]) + weights[3];
}

}  // namespace

int main() {
  std::vector<float> coordinates;
  std::vector<int> classes;
  for (int point = 0; point < kPoints; ++point) {
    const float radius = 0.1F + static_cast<float>(point) / kPoints;
    const float angle = 4 * radius + 2 * std::numbers::pi_v<float> * static_cast<float>(point % kClasses) / kClasses;
    coordinates.insert(coordinates.end(), {radius * std::cos(angle), radius * std::sin(angle)});
    classes.push_back(point % kClasses);
  }
  // Neither is copied.
  const Var points = jute::borrow(std::span(coordinates), {kPoints, 2}, jute::Borrowing::unchanging).stopped();
  const Var labels = jute::borrow(std::span(classes), {}, jute::Borrowing::unchanging);

  jute::set_seed(0);
  std::vector<Var> weights{jute::randn({2, kHidden}), jute::randn({kHidden}), jute::randn({kHidden, kClasses}) * 0.1,
                           jute::zeros({kClasses})};
  std::vector<Var> velocities(weights.size(), jute::zeros({1}));

  for (int step = 0; step < kSteps; ++step) {
    const Var loss = jute::cross_entropy_loss(scores_of(points, weights), labels);
    const std::vector<Var> gradients = jute::grad(loss, weights);
    for (std::size_t k = 0; k < weights.size(); ++k) {
      velocities[k] = (kMomentum * velocities[k] + gradients[k]).stopped();
      weights[k] = (weights[k] - kRate * velocities[k]).detached();
    }
    jute::sync(weights);
    if (step % 100 == 0) std::printf("step %d: loss %.3f\n", step, jute::to_vector<double>(loss)[0]);
  }

  const jute::NoGrad no_grad;
  std::vector<int> guesses(kPoints);
  jute::copy_to(jute::argmax(scores_of(points, weights), 1).indices, std::span(guesses));
  int right = 0;
  for (int point = 0; point < kPoints; ++point) right += guesses[point] == classes[point] ? 1 : 0;
  std::printf("%d of %d points right\n", right, kPoints);
}
