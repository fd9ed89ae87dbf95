"""`jt.capture`, `jt.export` and `jt.load_function`. docs/architecture.md says how the parts fit."""

from .captured import capture as capture
from .exporting import export as export
from .loading import load_function as load_function
