"""What does this backend answer? docs/adapters.md shows how to write an adapter."""

from .base import Adapter, BackendError, Program, Unsupported
from .options import Option

__all__ = ["Adapter", "BackendError", "Option", "Program", "Unsupported"]
