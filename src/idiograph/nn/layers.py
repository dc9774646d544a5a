"""A convolution with its normalisation, and the quicker form of one that is trained."""

import copy
from typing import TypeVar, cast

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

Network = TypeVar("Network", bound=nn.Module)


def convolution(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    linear = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(linear, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def folded(network: Network) -> Network:
    """Return a copy in which each normalisation is folded into the convolution before it."""
    network = copy.deepcopy(network)
    for layer in list(network.modules()):
        if isinstance(layer, nn.Sequential) and len(layer) > 1 and isinstance(layer[1], nn.BatchNorm2d):
            layer[0], layer[1] = fuse_conv_bn_eval(cast(nn.Conv2d, layer[0]), layer[1]), nn.Identity()
    return network.to(memory_format=torch.channels_last)
