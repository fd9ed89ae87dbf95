"""Optimizers.

A step records plain elementwise updates and syncs once. Rates are kernel arguments, so a schedule compiles and plans
nothing, and the planner merges the parameters' equal kernels into a few launches that work in place.
"""

from ._accumulating import Adagrad, Ftrl
from ._averaging import SGD, Adam, AdamW, Adan, RMSprop
from ._groups import Group as Group
from ._optimizer import Optimizer, opt_grad
from ._optimizer import Parameters as Parameters
from ._schedulers import LambdaLR, LRScheduler

__all__ = [
    "SGD",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adan",
    "Ftrl",
    "LRScheduler",
    "LambdaLR",
    "Optimizer",
    "RMSprop",
    "opt_grad",
]

# A pickle names a class by its module, and must go on doing so wherever the class is written.
for _name in __all__:
    globals()[_name].__module__ = __name__
