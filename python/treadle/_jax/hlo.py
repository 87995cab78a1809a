"""Converts XLA's HLO to StableHLO."""

import codecs
import re

from jaxlib import _hlo, _jax  # type: ignore[attr-defined]


def _get_first_field(message: bytes) -> bytes:
    """Field 1 of a protocol buffer, if that comes first and has a length."""
    length = re.match(rb"\n([\x80-\xff]{0,9}[\x00-\x7f])", message)
    if not length:
        return b""
    size = sum((byte & 0x7F) << 7 * position for position, byte in enumerate(length[1]))
    return message[length.end() :][:size]


def convert(hlo: bytes) -> str:
    """Takes text, an HloModuleProto, or the HloProto that XLA dumps. XLA's own importer in jaxlib does the work."""
    text = hlo.removeprefix(codecs.BOM_UTF8)
    if re.match(rb"(\s|//.*\n)*HloModule ", text):
        # XLA's parser would make up their elements.
        if omitted := re.search(rb"constant\(\{\.\.\.\}\)", text):
            line = text.count(b"\n", 0, omitted.start()) + 1
            raise ValueError(f"line {line} leaves out the elements of a constant; save the module as a protocol buffer")
        hlo = _hlo.hlo_module_from_text(text.decode()).as_serialized_hlo_module_proto()
    elif _get_first_field(inner := _get_first_field(hlo)):
        # The first field of a module is its name, and that of an HloProto is a module.
        hlo = inner
    return str(_jax.mlir.xla_computation_to_mlir_module(_hlo.XlaComputation(hlo)))
