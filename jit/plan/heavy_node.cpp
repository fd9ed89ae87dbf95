#include "jit/plan/heavy_node.h"

namespace jute::jit {

Density density_wanted(Kind kind, int position) {
  switch (kind) {
    case Kind::convolution:
    case Kind::convolution_image_gradient: return position == 0 ? Density::last_axis : Density::any;
    case Kind::convolution_weight_gradient: return position == 0 ? Density::last_axis : Density::whole;
    case Kind::attention: return position < 3 ? Density::last_axis : Density::any;
    case Kind::attention_gradient: return position < 6 ? Density::last_axis : Density::any;
    case Kind::scan: return Density::whole;
    case Kind::sort: return Density::last_axis;
    default: return Density::any;
  }
}

}  // namespace jute::jit
