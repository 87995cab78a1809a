"""Exports an image classifier from PyTorch, in an environment that has it: ``export_onnx.py NAME FILE``."""

import sys

import torch
import transformers


def main(name: str, file: str) -> None:
    model = transformers.AutoModelForImageClassification.from_pretrained(name).eval()
    torch.onnx.export(
        model,
        (torch.zeros(2, 3, 224, 224),),
        file,
        input_names=["pixel_values"],
        dynamic_shapes=({0: "batch"},),
        external_data=False,
        verbose=False,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
