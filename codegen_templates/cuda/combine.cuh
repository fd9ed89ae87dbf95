/// A function object for each Combine except `assign`.
#pragma once

#include "codegen_templates/cuda/arithmetic.cuh"

namespace jute::kernel {

struct Add {
  template <class T>
  JUTE_INLINE T operator()(T a, T b) const {
    return wrapping(a) + wrapping(b);
  }
};

struct Multiply {
  template <class T>
  JUTE_INLINE T operator()(T a, T b) const {
    return wrapping(a) * wrapping(b);
  }
};

struct Maximum {
  template <class T>
  JUTE_INLINE T operator()(T a, T b) const {
    return maximum(a, b);
  }
};

struct Minimum {
  template <class T>
  JUTE_INLINE T operator()(T a, T b) const {
    return minimum(a, b);
  }
};

struct BitwiseAnd {
  template <class T>
  JUTE_INLINE T operator()(T a, T b) const {
    return a & b;
  }
};

struct BitwiseOr {
  template <class T>
  JUTE_INLINE T operator()(T a, T b) const {
    return a | b;
  }
};

struct BitwiseXor {
  template <class T>
  JUTE_INLINE T operator()(T a, T b) const {
    return a ^ b;
  }
};

}  // namespace jute::kernel
