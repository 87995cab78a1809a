"""Published PyTorch models, with inputs for them. The tests use small ones of the same architectures."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

Inputs = dict[str, Any]


def make_tokens(batch: int, length: int) -> Inputs:
    return {"input_ids": torch.randint(3, 1000, (batch, length)), "use_cache": False}


def make_sentences(batch: int, length: int) -> Inputs:
    """Each sentence after the first is shorter, and is padded."""
    mask = torch.arange(length) < length - 3 * torch.arange(batch)[:, None]
    return {"input_ids": torch.randint(3, 1000, mask.shape) * mask, "attention_mask": mask.long()}


def make_speech(batch: int, length: int) -> Inputs:
    """Whisper always hears 30 seconds. The length is that of the text so far."""
    tokens = torch.randint(3, 1000, (batch, length))
    return {"input_features": torch.randn(batch, 80, 3000), "decoder_input_ids": tokens, "use_cache": False}


def make_images(name: str) -> Callable[[int, int], Inputs]:
    return lambda batch, side: {name: torch.randn(batch, 3, side, side)}


class Model(NamedTuple):
    repository: str
    # The class of transformers that loads it, or None for timm.
    loader: str | None
    make_inputs: Callable[[int, int], Inputs]
    # A length or a side.
    size: int
    # The arguments of the configuration of a small one.
    small: dict[str, int]

    def load(self, is_small: bool = False) -> Any:
        """A small model has random weights, and needs no download."""
        if self.loader is None:
            import timm

            return timm.create_model(self.repository.removeprefix("timm/"), pretrained=not is_small).eval()
        import transformers

        loader = getattr(transformers, self.loader)
        if is_small:
            return loader(loader.config_class(**self.small)).eval()
        return loader.from_pretrained(self.repository, dtype=torch.float32).eval()


_ENCODER = {"hidden_size": 52, "intermediate_size": 67, "num_attention_heads": 4, "num_hidden_layers": 1}
_GPT2 = {"n_embd": 52, "n_head": 4, "n_layer": 1}
_TOKENS = {"vocab_size": 1009, "bos_token_id": 1, "eos_token_id": 2}
_WHISPER = {"d_model": 12, "pad_token_id": 0, "decoder_start_token_id": 1} | {
    f"{side}_{name}": value
    for side in ("encoder", "decoder")
    for name, value in {"layers": 1, "attention_heads": 2, "ffn_dim": 19}.items()
}
MODELS = {
    "minilm": Model("sentence-transformers/all-MiniLM-L6-v2", "BertModel", make_sentences, 128, _ENCODER | _TOKENS),
    "gpt2": Model("openai-community/gpt2", "GPT2LMHeadModel", make_tokens, 128, _GPT2 | _TOKENS),
    "smollm2": Model(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "LlamaForCausalLM",
        make_tokens,
        128,
        _ENCODER | _TOKENS | {"head_dim": 14, "num_key_value_heads": 2},
    ),
    "resnet18": Model("timm/resnet18.a1_in1k", None, make_images("x"), 224, {}),
    "vit": Model(
        "google/vit-base-patch16-224", "ViTForImageClassification", make_images("pixel_values"), 224, _ENCODER
    ),
    "whisper": Model("openai/whisper-tiny", "WhisperForConditionalGeneration", make_speech, 16, _WHISPER | _TOKENS),
}


def predict(model: Any, inputs: Inputs) -> Any:
    result = model(**inputs)
    return result if isinstance(result, torch.Tensor) else result[0]


def make_train_step(model: Any, forward: Any, inputs: Inputs) -> Callable[[], Any]:
    """Gives a step of SGD that returns its loss. ``forward`` is the model, compiled or not.

    The last axis of the model's result is taken as the logits of random labels.
    """
    with torch.no_grad():
        *rows, classes = predict(model.eval(), inputs).shape
    labels, optimizer = torch.randint(classes, rows).flatten(), torch.optim.SGD(model.parameters(), lr=1e-3)
    model.train()

    def step() -> Any:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(predict(forward, inputs).flatten(end_dim=-2), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step
