"""Our U-Net's layers and weights in spconv. Each level's maps are built once a step, as ours are."""

import copy

import spconv.pytorch as spconv
import torch

from fewclick.nn import InverseConv, StridedConv, SubmanifoldConv


def sparse_tensor(pieces, features):
    """`pieces` are the distinct voxels of each cloud, counted from 0."""
    cells = torch.cat([torch.nn.functional.pad(xyz.int(), (1, 0), value=at) for at, xyz in enumerate(pieces)])
    shape = 128 * (cells[:, 1:].amax(dim=0) // 128 + 1)  # every level's side must be even
    return spconv.SparseConvTensor(features, cells, shape.tolist(), len(pieces))


class Translated(torch.nn.Module):
    def __init__(self, unet):
        super().__init__()
        self.ours, self.layers = copy.deepcopy(unet), torch.nn.ModuleDict()

    def convolve(self, conv, x, depth):
        if (name := str(id(conv))) not in self.layers:
            kind, side, options = {
                SubmanifoldConv: (spconv.SubMConv3d, 3, {"indice_key": f"same {depth}"}),
                StridedConv: (spconv.SparseConv3d, 2, {"indice_key": f"down {depth}", "stride": 2}),
                InverseConv: (spconv.SparseInverseConv3d, 2, {"indice_key": f"down {depth}"}),
            }[type(conv)]
            self.layers[name] = layer = kind(*conv.weight.shape[1:], side, bias=False, **options)
            layer.weight.data = conv.weight.detach().unflatten(0, [side] * 3).permute(4, 0, 1, 2, 3).contiguous()
        return self.layers[name].train(self.training)(x)

    def unit(self, norm, conv, x, depth):
        return self.convolve(conv, x.replace_feature(norm.norm(x.features).relu_()), depth)

    def blocks(self, stage, x, depth):
        for block in stage:
            out = self.unit(block.norm2, block.conv2, self.unit(block.norm1, block.conv1, x, depth), depth)
            x = out.replace_feature(out.features + block.shortcut(x.features))
        return x

    def level(self, x, depth):
        x = self.blocks(self.ours.encoders[depth], x, depth)
        if depth == len(self.ours.downs):
            return x
        below = self.level(self.unit(*self.ours.downs[depth], x, depth), depth + 1)
        joined = torch.cat([x.features, self.unit(*self.ours.ups[depth], below, depth).features], dim=1)
        return self.blocks(self.ours.decoders[depth], x.replace_feature(joined), depth)

    def forward(self, pieces, features):
        x = self.convolve(self.ours.stem, sparse_tensor(pieces, features), 0)
        return self.ours.finish.norm(self.level(x, 0).features).relu_()


def spconv_step(unet, pieces, features, half):
    translated = Translated(unet)

    def step():
        translated.zero_grad()
        with torch.autocast("cuda", torch.float16, enabled=half):
            out = translated(pieces, features)
        out.float().square().mean().backward()

    return step
