"""The backend without faults, as small steps that a subclass can override."""

from .convolution import Convolution
from .movement import Movement
from .pooling import Pooling


class Correct(Movement, Convolution, Pooling):
    """One prepared model. It takes the default reading of every corner that ONNX leaves open."""
