/// What source written for Jittor may use of the system's headers without including them.
#pragma once

// Unlike <cmath> and <cstdlib>, these also put the overloads for float in the global namespace.
#include <math.h>
#include <stdlib.h>

#include <algorithm>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace jittor {

using std::pair, std::shared_ptr, std::string, std::unique_ptr, std::unordered_map, std::vector;

}  // namespace jittor
