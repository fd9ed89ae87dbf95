"""Models of timm and transformers with random weights, each with the keyword arguments of a call."""

from typing import Any

import torch

Example = tuple[Any, dict[str, Any]]


def image_model(name: str, batch: int, size: int | None = None) -> Example:
    import timm

    model = timm.create_model(name)
    # Some blocks start with a gain near 0, which would hide their errors.
    for gain in (p for p in model.parameters() if p.ndim == 1 and p.abs().max() < 1e-4):
        gain.data.uniform_(0.05, 0.2)
    size = size or model.default_cfg["input_size"][-1]
    return model, {"x": torch.randn(batch, 3, size, size)}


def text_model(name: str, batch: int, length: int, width: int = 64, layers: int = 2, **settings: int) -> Example:
    import transformers

    model_class = getattr(transformers, name)
    config = model_class.config_class()
    heads = settings.get("num_attention_heads", max(width // 64, 2))
    sizes = {
        "vocab_size": 4000,
        "hidden_size": width,
        "head_dim": width // heads,
        "pad_token_id": 0,
        "use_cache": False,
        **dict.fromkeys(("intermediate_size", "hidden_dim", "d_ff"), 4 * width),
        **dict.fromkeys(("num_hidden_layers", "num_decoder_layers"), layers),
        **dict.fromkeys(("num_attention_heads", "num_key_value_heads"), heads),
        **settings,
    }
    no_dropout = {key: 0.0 for key, value in config.to_dict().items() if "drop" in key and isinstance(value, float)}
    config = model_class.config_class(**{key: size for key, size in sizes.items() if hasattr(config, key)} | no_dropout)
    tokens = torch.randint(3, config.vocab_size, (batch, length))
    mask = torch.ones_like(tokens)
    mask[1:, length * 3 // 4 :] = 0
    arguments = {"input_ids": tokens, "attention_mask": mask}
    if config.is_encoder_decoder:
        arguments["decoder_input_ids"] = tokens[:, : length // 2]
    return model_class(config), arguments


def first_output(result: Any) -> Any:
    return result if isinstance(result, torch.Tensor) else result[0]


def relative_error(result: Any, expected: Any) -> float:
    return float((result.detach() - expected.detach()).norm() / expected.detach().norm())
