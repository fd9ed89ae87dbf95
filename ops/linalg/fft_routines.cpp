#include "ops/linalg/fft_routines.h"

#include <algorithm>
#include <bit>
#include <complex>
#include <concepts>
#include <kissfft/kissfft.hh>
#include <numbers>

#include "jit/ir/sizes.h"
#include "ops/core/opaque.h"

namespace jute::fourier {
namespace {

/// A SIMD vector that holds one number from each of several rows. KISS FFT is scalar code, but with this as its scalar
/// type it transforms those rows at once.
template <class Real>
struct Lanes {
  static constexpr int kCount = 16 / sizeof(Real);
  using Vector [[gnu::vector_size(16)]] = Real;

  // NOLINTBEGIN(google-explicit-constructor)
  Lanes(double all = 0) : values(static_cast<Real>(all) - Vector{}) {}
  /// For the twiddle factors, which are the same in each lane.
  operator double() const { return values[0]; }
  // NOLINTEND(google-explicit-constructor)

  Lanes& operator+=(Lanes other) { return values += other.values, *this; }
  Lanes& operator-=(Lanes other) { return values -= other.values, *this; }
  Lanes& operator*=(Lanes other) { return values *= other.values, *this; }
  friend Lanes operator+(Lanes a, Lanes b) { return a += b; }
  friend Lanes operator-(Lanes a, Lanes b) { return a -= b; }
  friend Lanes operator*(Lanes a, Lanes b) { return a *= b; }
  friend Lanes operator*(std::integral auto a, Lanes b) { return b *= static_cast<double>(a); }
  friend Lanes operator*(Lanes a, std::floating_point auto b) { return a *= b; }
  friend Lanes operator-(Lanes a) { return a.values = -a.values, a; }

  Vector values;
};

/// KISS FFT's time grows with a length's prime factors. For a factor above this, Bluestein's method is quicker.
constexpr std::int64_t kLargestDirectFactor = 23;

bool has_large_factor(std::int64_t length) {
  for (std::int64_t factor = 2; factor <= kLargestDirectFactor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length > 1;
}

/// The unscaled transform of one length. It has working memory, so it serves one thread.
template <class Real>
class Transform {
 public:
  using Number = std::complex<Lanes<Real>>;

  Transform(std::int64_t length, Direction direction)
      : length_(length),
        padded_(has_large_factor(length) ? std::bit_ceil<std::uint64_t>((2 * length) - 1) : length),
        kiss_(padded_, padded_ == length && direction == Direction::backward) {
    if (padded_ != length_) prepare_chirp(direction);
  }

  void operator()(const Number* signal, Number* bins) {
    if (length_ == 1) {
      *bins = *signal;
    } else if (padded_ == length_) {
      kiss_.transform(signal, bins);
    } else {
      convolve_with_chirp(signal, bins);
    }
  }

  static Number polar(double radius, double angle) { return {radius * std::cos(angle), radius * std::sin(angle)}; }

 private:
  /// Bluestein: jk = (j² + k² - (k - j)²) / 2, so the transform is a convolution, which may be padded to any length.
  void prepare_chirp(Direction direction) {
    const double step = (direction == Direction::forward ? -1 : 1) * std::numbers::pi / static_cast<double>(length_);
    for (auto* numbers : {&time_, &frequency_, &filter_}) numbers->resize(padded_);
    for (std::int64_t k = 0, square = 0; k < length_; square = (square + (2 * k++) + 1) % (2 * length_)) {
      chirp_.push_back(polar(1, step * static_cast<double>(square)));
      time_[k] = time_[(padded_ - k) % padded_] = std::conj(chirp_[k]) * Lanes<Real>(1.0 / padded_);
    }
    kiss_.transform(time_.data(), filter_.data());
  }

  void convolve_with_chirp(const Number* signal, Number* bins) {
    for (std::int64_t k = 0; k < padded_; ++k) time_[k] = k < length_ ? signal[k] * chirp_[k] : Number();
    kiss_.transform(time_.data(), frequency_.data());
    // Conjugating before and after turns the forward transform into the inverse.
    for (std::int64_t k = 0; k < padded_; ++k) frequency_[k] = std::conj(frequency_[k] * filter_[k]);
    kiss_.transform(frequency_.data(), time_.data());
    for (std::int64_t k = 0; k < length_; ++k) bins[k] = std::conj(time_[k]) * chirp_[k];
  }

  std::int64_t length_, padded_;
  kissfft<Lanes<Real>> kiss_;
  std::vector<Number> chirp_, filter_, time_, frequency_;
};

/// Transforms each row of `length` complex numbers. `finish` may change the result, and `count` bins are stored.
template <class Real>
void transform_rows(const Tensor& signals, std::int64_t length, const Tensor& bins, std::int64_t count,
                    Direction direction, const auto& finish) {
  using Number = Transform<Real>::Number;
  constexpr int kLanes = Lanes<Real>::kCount;
  const std::int64_t rows = signals.shape.numel() / (2 * length);
  in_parallel(ceil_div(rows, kLanes), 64 * length, [&](std::int64_t first, std::int64_t end) {
    Transform<Real> transform(length, direction);
    std::vector<Number> signal(length), result(count);
    for (std::int64_t group = first; group < end; ++group) {
      // The last row fills the lanes that are left over.
      const auto row = [&](int lane) { return std::min((group * kLanes) + lane, rows - 1); };
      const Real* from[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) from[lane] = signals.as<Real>() + (2 * length * row(lane));
      for (std::int64_t k = 0; k < length; ++k) {
        Lanes<Real> real, imag;
        for (int lane = 0; lane < kLanes; ++lane) {
          real.values[lane] = from[lane][2 * k];
          imag.values[lane] = from[lane][(2 * k) + 1];
        }
        signal[k] = {real, imag};
      }
      transform(signal.data(), result.data());
      finish(result.data());
      Real* to[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) to[lane] = bins.as<Real>() + (2 * count * row(lane));
      for (std::int64_t k = 0; k < count; ++k) {
        const Lanes<Real> real = result[k].real(), imag = result[k].imag();
        for (int lane = 0; lane < kLanes; ++lane) {
          to[lane][2 * k] = real.values[lane];
          to[lane][(2 * k) + 1] = imag.values[lane];
        }
      }
    }
  });
}

template <class Real>
void complex_as(const Tensor& signals, const Tensor& bins, Direction direction) {
  const std::int64_t length = signals.shape[signals.shape.rank() - 2];
  transform_rows<Real>(signals, length, bins, length, direction, [](auto* /*result*/) {});
}

/// Treats pairs of real samples as a complex signal of half the length. Its transform holds the transforms of the even
/// and of the odd samples, which are separated and combined.
template <class Real>
void real_as(const Tensor& signals, const Tensor& bins) {
  using Number = Transform<Real>::Number;
  const std::int64_t half = signals.shape.back() / 2;
  std::vector<Number> twiddles;
  for (std::int64_t k = 0; 2 * k <= half; ++k) {
    twiddles.push_back(Transform<Real>::polar(0.5, -std::numbers::pi * (0.5 + (static_cast<double>(k) / half))));
  }
  transform_rows<Real>(signals, half, bins, half + 1, Direction::forward, [&](Number* z) {
    z[half] = z[0].real() - z[0].imag();
    z[0] = z[0].real() + z[0].imag();
    for (std::int64_t k = 1; 2 * k <= half; ++k) {
      const Number mirror = std::conj(z[half - k]);
      const Number even = (z[k] + mirror) * Lanes<Real>(0.5), odd = (z[k] - mirror) * twiddles[k];
      z[k] = even + odd;
      z[half - k] = std::conj(even - odd);
    }
  });
}

}  // namespace

void transform_complex(const Tensor& signals, const Tensor& bins, Direction direction) {
  (signals.dtype == Dtype::float32 ? complex_as<float> : complex_as<double>)(signals, bins, direction);
}

void transform_real(const Tensor& signals, const Tensor& bins) {
  (signals.dtype == Dtype::float32 ? real_as<float> : real_as<double>)(signals, bins);
}

}  // namespace jute::fourier
