"""Keras's layers, optimisers, losses and metrics, each with arguments that it accepts."""

from functools import partial as p

import keras
import numpy as np
from keras import layers as L

random = np.random.default_rng(0)


def normal(*shape):
    return random.normal(size=shape).astype(np.float32)


ROWS, SERIES, VOLUME = normal(3, 7), normal(3, 7, 5), normal(2, 5, 4, 5, 2)
IMAGE = random.uniform(0, 255, (3, 11, 13, 3)).astype(np.float32)
UNIT, VIDEO = IMAGE / 255, normal(2, 3, 5, 4, 2)
TOKENS = np.int32([[3, 1, 3, 0, 0], [7, 2, 9, 1, 0], [5, 0, 0, 0, 0]])


def masked(layer):
    return keras.Sequential([L.Embedding(11, 4, mask_zero=True), layer()])


def quantised(layer, mode):
    model = keras.Sequential([keras.Input((8,)), layer()])
    model.quantize(mode)
    return model


LAYERS = {
    **{f"{mode} Dense": (p(quantised, p(L.Dense, 4), mode), normal(3, 8)) for mode in ("int8", "int4", "float8")},
    "Dense with LoRA": (p(L.Dense, 3, lora_rank=2), ROWS),
    "Masking": (lambda: keras.Sequential([L.Masking(), L.SimpleRNN(2)]), SERIES * (SERIES[..., :1] > 0)),
    "Dense": (p(L.Dense, 3, "gelu", kernel_regularizer="l2"), SERIES),
    "EinsumDense": (p(L.EinsumDense, "abc,cde->abde", (7, 2, 3), bias_axes="e"), SERIES),
    "Embedding": (p(L.Embedding, 11, 3), TOKENS),
    "PReLU": (L.PReLU, ROWS),
    "Softmax": (L.Softmax, SERIES),
    "Conv1D": (p(L.Conv1D, 3, 2, padding="causal", dilation_rate=2), SERIES),
    "Conv2D": (p(L.Conv2D, 6, 3, 2, "same"), UNIT),
    "grouped Conv2D": (p(L.Conv2D, 6, 3, groups=3), UNIT),
    "Conv3D": (p(L.Conv3D, 3, 2), VOLUME),
    "Conv1DTranspose": (p(L.Conv1DTranspose, 3, 3, 2), SERIES),
    "Conv2DTranspose": (p(L.Conv2DTranspose, 2, 3, 2, "same"), UNIT),
    "Conv3DTranspose": (p(L.Conv3DTranspose, 2, 2, 2), VOLUME),
    "DepthwiseConv1D": (p(L.DepthwiseConv1D, 3, depth_multiplier=2), SERIES),
    "SeparableConv2D": (p(L.SeparableConv2D, 2, 3, dilation_rate=2), UNIT),
    "MaxPooling1D": (p(L.MaxPooling1D, 3, 2, "same"), SERIES),
    "AveragePooling3D": (p(L.AveragePooling3D, 2), VOLUME),
    "GlobalMaxPooling2D": (L.GlobalMaxPooling2D, UNIT),
    "AdaptiveAveragePooling2D": (p(L.AdaptiveAveragePooling2D, (3, 5)), UNIT),
    "AdaptiveMaxPooling1D": (p(L.AdaptiveMaxPooling1D, 3), SERIES),
    "BatchNormalization": (L.BatchNormalization, VOLUME),
    "LayerNormalization": (L.LayerNormalization, SERIES),
    "GroupNormalization": (p(L.GroupNormalization, 3), UNIT),
    "RMSNormalization": (L.RMSNormalization, SERIES),
    "UnitNormalization": (L.UnitNormalization, SERIES),
    "SpectralNormalization": (lambda: L.SpectralNormalization(L.Dense(3)), ROWS),
    "Dropout": (p(L.Dropout, 0.3), SERIES),
    "SpatialDropout2D": (p(L.SpatialDropout2D, 0.3), UNIT),
    "AlphaDropout": (p(L.AlphaDropout, 0.3), SERIES),
    "GaussianDropout": (p(L.GaussianDropout, 0.3), SERIES),
    "GaussianNoise": (p(L.GaussianNoise, 0.3), SERIES),
    "Attention": (p(L.Attention, use_scale=True, dropout=0.1), [SERIES, SERIES[:, :3]]),
    "AdditiveAttention": (L.AdditiveAttention, [SERIES, SERIES[:, :3]]),
    "MultiHeadAttention": (p(L.MultiHeadAttention, 2, 3), SERIES, SERIES[:, :3]),
    "GroupQueryAttention": (p(L.GroupQueryAttention, 3, 4, 2), SERIES, SERIES[:, :3]),
    "SimpleRNN": (p(L.SimpleRNN, 3, go_backwards=True), SERIES),
    "masked GRU": (p(masked, p(L.GRU, 3, recurrent_dropout=0.2, return_sequences=True)), TOKENS),
    "masked LSTM": (p(masked, lambda: L.Bidirectional(L.LSTM(3, dropout=0.2))), TOKENS),
    "stateful LSTM": (p(L.LSTM, 3, stateful=True), SERIES),
    "masked pooling": (p(masked, L.GlobalAveragePooling1D), TOKENS),
    "ConvLSTM2D": (p(L.ConvLSTM2D, 2, 2), VIDEO),
    "TimeDistributed": (lambda: L.TimeDistributed(L.Conv2D(2, 2)), VIDEO),
    "Cropping2D": (p(L.Cropping2D, ((1, 2), (0, 3))), UNIT),
    "ZeroPadding3D": (L.ZeroPadding3D, VOLUME),
    "UpSampling1D": (p(L.UpSampling1D, 3), SERIES),
    "UpSampling2D": (p(L.UpSampling2D, (2, 3)), UNIT),
    "UpSampling3D": (L.UpSampling3D, VOLUME),
    "RepeatVector": (p(L.RepeatVector, 3), ROWS),
    "Dot": (p(L.Dot, 2, normalize=True), [SERIES, SERIES[:, :3]]),
    "Maximum": (L.Maximum, [SERIES, -SERIES]),
    "CategoryEncoding": (p(L.CategoryEncoding, 11, "count"), TOKENS),
    "Discretization": (p(L.Discretization, [-1.0, 0.0, 0.5], output_mode="one_hot"), ROWS),
    "Normalization": (p(L.Normalization, None, 0.5, 2.0), ROWS),
    "MelSpectrogram": (p(L.MelSpectrogram, 32, 8, num_mel_bins=5), normal(2, 101)),
    "STFTSpectrogram": (p(L.STFTSpectrogram, "psd", 16, 4), normal(2, 101, 1)),
    "CenterCrop": (p(L.CenterCrop, 5, 7), UNIT),
    **{
        f"Resizing by {method}": (p(L.Resizing, 5, 17, method, antialias=True), UNIT)
        for method in ("bilinear", "bicubic", "lanczos3", "lanczos5")
    },
}

# These take images of 0 to 255, and most have no gradient.
AUGMENTATIONS = {
    **{
        name: getattr(L, name)
        for name in """AugMix AutoContrast CutMix Equalization MixUp RandAugment
        RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur RandomGrayscale RandomInvert
        RandomPerspective""".split()
    },
    **{
        name: p(getattr(L, name), 0.3)
        for name in """RandomBrightness RandomColorDegeneration RandomContrast RandomHue RandomRotation
        RandomSaturation RandomSharpness RandomZoom""".split()
    },
    "RandomColorJitter": p(L.RandomColorJitter, (0, 255), 0.2, 0.2, 0.2, 0.2),
    "RandomCrop": p(L.RandomCrop, 5, 7),
    "RandomPosterization": p(L.RandomPosterization, (2, 6)),
    "RandomShear": p(L.RandomShear, 0.2, 0.3),
    "RandomTranslation": p(L.RandomTranslation, 0.2, 0.3, "wrap"),
    "Solarization": p(L.Solarization, 0.1, 0.3),
}


def list_classes(module, base, dropped):
    classes = {name: getattr(module, name) for name in dir(module) if name not in dropped.split()}
    return {name: one for name, one in classes.items() if isinstance(one, type) and issubclass(one, base)}


OPTIMIZERS = list_classes(keras.optimizers, keras.Optimizer, "Optimizer LossScaleOptimizer MultiOptimizer") | {
    "Nesterov": p(keras.optimizers.SGD, momentum=0.9, nesterov=True),
    "centred RMSprop": p(keras.optimizers.RMSprop, momentum=0.5, centered=True),
    "AMSGrad with clipping": p(keras.optimizers.Adam, amsgrad=True, global_clipnorm=0.1, use_ema=True),
    "accumulating RMSprop": p(keras.optimizers.RMSprop, gradient_accumulation_steps=2),
    "scaled Adagrad": lambda: keras.optimizers.LossScaleOptimizer(keras.optimizers.Adagrad(0.1)),
}

CLASSES = np.int32([0, 2, 1, 2, 0, 1, 2])
ONE_HOT = np.eye(3, dtype=np.float32)[CLASSES]
SCORES = np.float32(random.dirichlet([1, 1, 1], 7))


def get_arguments(name):
    """The labels and the predictions for a loss or a metric."""
    if name == "CTC":
        return np.int32([[1, 2, 0], [2, 2, 1]]), normal(2, 7, 4)
    if name in ("IoU", "MeanIoU"):
        return CLASSES, CLASSES[::-1]
    return CLASSES if name.startswith(("Sparse", "Circle", "CategoricalGeneralized")) else ONE_HOT, SCORES


LOSSES = list_classes(keras.losses, keras.Loss, "Loss")
METRICS = list_classes(keras.metrics, keras.Metric, "Mean MeanMetricWrapper Metric Sum")
METRICS |= {name: p(one, 0.4) for name, one in METRICS.items() if "At" in name}
METRICS |= {name: p(one, 3, [0, 2]) for name, one in METRICS.items() if name in ("IoU", "OneHotIoU")}
METRICS |= {name: p(one, 3) for name, one in METRICS.items() if name.endswith("MeanIoU")}
METRICS |= {name: p(one, 2) for name, one in METRICS.items() if "TopK" in name}
METRICS["Precision of the top two"] = p(keras.metrics.Precision, top_k=2)
METRICS["AUC by label"] = p(keras.metrics.AUC, 7, "PR", multi_label=True, num_labels=3)
