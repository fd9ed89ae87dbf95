"""What jute has only because Jittor has it: second names, small helpers, flags without effect, and its module names.

Importing this package completes `Var`, `DType` and `flags`.
"""

from . import flags as flags
from . import methods as methods
from . import missing as missing
