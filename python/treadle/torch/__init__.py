"""PyTorch on Treadle: ``torch.compile(model, backend="treadle")`` finds ``backend`` by itself."""

from treadle.torch._backend import backend
from treadle.torch._errors import FallbackWarning, UnsupportedError
from treadle.torch._export import export

__all__ = ["FallbackWarning", "UnsupportedError", "backend", "export"]
