"""Training and prediction on a stand-in for a GPU: tensors that compute on the CPU, but claim another device.

Like a GPU's, they cannot be mixed with the host's or be seen by numpy. The stand-in also counts waits for the device,
notes operations whose sums have no fixed order on CUDA, and can run out of memory.
"""

import sys
import weakref
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

import fewclick
from fewclick import InputError
from fewclick.inference.inputs import Inputs
from fewclick.inference.tiles import network_probabilities
from fewclick.nn.memory import bytes_per_point
from fewclick.sparse import devices, plain, trial
from fewclick.training import loop
from fewclick.training.checkpoint import RunState
from fewclick.training.crops import Cropper, Lesson
from fewclick.training.recipe import RECIPES
from fewclick.training.start import fresh_network
from fewclick.training.step import Stepper
from fewclick.training.team import Team

pytestmark = [
    pytest.mark.skipif(torch.cuda.is_available(), reason="the other tests use the real GPU"),
    pytest.mark.filterwarnings("ignore:.*to a meta parameter"),
]
FAR = torch.device("meta")
WAITS = {"_local_scalar_dense", "nonzero", "_unique2", "bincount", "masked_select", "equal"}
UNORDERED = {"index_add", "index_add_", "scatter_add", "scatter_add_", "scatter_reduce", "kthvalue"}


class Far(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        layout = {"strides": inner.stride(), "storage_offset": inner.storage_offset(), "dtype": inner.dtype}
        own = cls._make_wrapper_subclass(cls, inner.shape, device=FAR, **layout)
        own.inner = inner
        return own

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise AssertionError("used outside the stand-in")

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, force=False):
        assert force, "numpy cannot see a GPU's memory"
        return self.detach().cpu().numpy()


class StandIn(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.waits, self.unordered, self.held, self.peak, self.capacity = Counter(), [], {}, 0, np.inf
        self.used = 0

    def __torch_dispatch__(self, operation, types, arguments=(), named=None):
        named, name = dict(named or {}), operation.overloadpacket.__name__
        tensors = [own for own in tree_leaves((arguments, named)) if isinstance(own, torch.Tensor)]
        reads_far, target = any(isinstance(own, Far) for own in tensors), named.get("device")
        if not (reads_far or target == FAR):
            return operation(*arguments, **named)
        assert name in ("copy_", "_to_copy") or all(isinstance(own, Far) for own in tensors), f"{name} mixes devices"
        leaves = target is not None and target != FAR
        masks = name.startswith("index") and any(own.dtype == torch.bool for own in tensors[1:])
        if name in WAITS or leaves or masks or (name == "repeat_interleave" and named.get("output_size") is None):
            self.waits[name] += 1
        if name in UNORDERED:
            self.unordered.append(len(arguments[2]))
        if target:
            named["device"] = torch.device("cpu")
        inner, inner_named = tree_map(lambda own: own.inner if isinstance(own, Far) else own, (arguments, named))
        result, given = operation(*inner, **inner_named), {id(getattr(own, "inner", own)): own for own in tensors}
        return result if leaves else tree_map(lambda own: self._wrap(own, given), result)

    def _wrap(self, result, given):
        if not isinstance(result, torch.Tensor) or id(result) in given:
            return given.get(id(result), result)
        storage = result.untyped_storage()
        if storage.data_ptr() not in self.held and storage.nbytes():
            if self.used + storage.nbytes() > self.capacity:
                raise torch.OutOfMemoryError
            self.held[storage.data_ptr()] = weakref.finalize(storage, self._free, storage.data_ptr(), storage.nbytes())
            self.used += storage.nbytes()
            self.peak = max(self.peak, self.used)
        return Far(result)

    def _free(self, address, size):
        del self.held[address]
        self.used -= size


@pytest.fixture
def gpu(monkeypatch):
    """`auto` finds the stand-in, which has no Triton."""
    tensor, stand_in = torch.tensor, StandIn()
    monkeypatch.setattr(devices, "_own_gpu", lambda: FAR)
    monkeypatch.setattr(devices, "_triton_obstacle", lambda device: "this is a stand-in")
    monkeypatch.setattr(devices, "_plain_obstacle", lambda device: None)
    monkeypatch.setattr(devices, "_serves_unasked", lambda device: False)
    monkeypatch.setattr(devices, "free_bytes", lambda device: 1 << 34)
    # What torch does for a real device outside its dispatcher.
    monkeypatch.setattr(torch, "tensor", lambda *values, device=None, **named: tensor(*values, **named).to(device))
    monkeypatch.setattr(sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", lambda own: None)
    with stand_in:
        yield stand_in


@pytest.fixture
def gpu_with_triton(device, gpu, monkeypatch):
    from fewclick.sparse.gpu.launch import Kernel

    launch, generator = Kernel.__call__, torch.Generator

    def launch_on_stand_in(self, grid, *arguments, **fixed):
        tensors = [own for own in arguments if isinstance(own, torch.Tensor)]
        assert all(isinstance(own, Far) for own in tensors)
        assert all(own.is_contiguous() for own in tensors if own.dim() < 3)  # weights come with their strides
        launch(self, grid, *(getattr(own, "inner", own) for own in arguments), **fixed)

    monkeypatch.setattr(Kernel, "__call__", launch_on_stand_in)
    monkeypatch.setattr(devices, "_serves_unasked", lambda device: True)
    monkeypatch.setattr(torch, "Generator", lambda device: generator() if device == FAR else None)
    return gpu


def lesson(points):
    xyz = (np.random.default_rng(0).random((points, 3)) * [points**0.5, points**0.5, 1]).astype(np.float32)
    return Lesson(Inputs(xyz, np.sin(xyz)), np.array([0, 0, 1, 2, 3]), np.array([0, 1, 2, 0, 1]))


def take_step(recipe, own, backend, most_points=None):
    """The stepper, the losses and the gradients."""
    network = fresh_network([own], 3, recipe.network, 0, backend)
    stepper = Stepper(
        RunState(network, torch.optim.Adam(network.parameters(), fused=True)), recipe, Team(), most_points
    )
    rng = np.random.default_rng(0)
    losses = stepper.step(Cropper([own], recipe.crops, recipe.crop_points).draw(rng), 0.5, rng)
    return stepper, losses, torch.cat([weight.grad.flatten().cpu() for weight in network.parameters()])


def test_the_stand_in_refuses_what_a_gpu_would(gpu):
    far = torch.ones(3).to(FAR)
    for mistake in (lambda: far + torch.ones(3), lambda: far.numpy(), lambda: torch.ones(3)[far.long()]):
        with pytest.raises(AssertionError):
            mistake()
    assert far[far > 0].sum().item() == 3
    assert gpu.waits.total() == 2


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_training_stopping_and_continuing_give_the_cpus_model(
    gpu, village, village_clicks, recipe, tmp_path, monkeypatch
):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    settings = {"crops": 2, "crop_points": 200, "network.unet.widths": (8, 8), "network.unet.blocks": 1}
    settings |= {"teacher_updates": (0.5,), "learning_rate": 1e-4, "guided_weight": 0.1}
    options, seen = {"recipe": recipe, "steps": 3, "settings": settings, "voxel_size_m": 1.5}, {"auto": [], "cpu": []}

    def stop(step):
        seen["auto"].append(step.loss)
        assert step.network.device == FAR
        if len(seen["auto"]) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fewclick.train(village, village_clicks, **options, checkpoint=tmp_path / "c", observe=stop)
    model = fewclick.train(village, village_clicks, **options, checkpoint=tmp_path / "c", observe=stop)
    fewclick.train(village, village_clicks, **options, backend="cpu", observe=lambda s: seen["cpu"].append(s.loss))
    assert seen["auto"] == pytest.approx([seen["cpu"][step] for step in (0, 1, 1, 2)], rel=1e-3)
    there, here = (model.predict(village, backend).probabilities for backend in ("auto", "cpu"))
    np.testing.assert_allclose(there, here, atol=1e-4)
    later = fewclick.train(village, village_clicks, recipe=recipe, steps=1, settings=settings, start_from=model)
    assert later.network.weights["steps_trained"] == 4


def test_a_whole_step_with_triton(gpu_with_triton):
    settings = {"network.unet.widths": (4, 4), "network.unet.blocks": 1, "network.unet.neighbours": (3,)}
    recipe = RECIPES["paper"].changed(settings | {"crops": 2, "crop_points": 24, "augmentation.noise": 0})
    recipe = replace(recipe, augment_first_view=True, siamese=0)
    _, losses, gradient = take_step(recipe, lesson(60), "auto")
    waits, unordered = gpu_with_triton.waits.total(), gpu_with_triton.unordered
    _, expected_losses, expected = take_step(recipe, lesson(60), "cpu")
    assert losses == pytest.approx(expected_losses, rel=5e-3)
    assert (gradient - expected).norm() < 0.02 * expected.norm()
    assert waits - len([*fresh_network([lesson(60)], 3, recipe.network, 0, "cpu").parameters()]) == 6
    assert max(unordered) < 20  # only those over anchors and guided rows, where equal rows get equal terms


def test_noise_is_drawn_on_the_device_from_the_seed(gpu_with_triton):
    augmentation, xyz = replace(RECIPES["paper"].augmentation, elastic=0), torch.zeros(3000, 3).to(FAR)
    first, again, other = (augmentation.move(xyz, 2, np.random.default_rng(seed)).cpu() for seed in (0, 0, 1))
    assert torch.equal(first, again)
    assert not torch.allclose(first - first[0], other - other[0], atol=0.1)
    np.testing.assert_allclose(first.std(dim=0), 0.4, rtol=0.05)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_the_estimate_of_memory_is_generous_but_near(gpu, recipe, monkeypatch):
    monkeypatch.setattr(plain, "_VALUES_AT_ONCE", 1 << 18)
    recipe = RECIPES[recipe].changed({"crops": 1, "crop_points": 4000, "network.voxel": 0.7})
    network = fresh_network([lesson(4000)], 3, recipe.network, 0, "auto")
    weights = gpu.peak = gpu.used
    network_probabilities(network, lesson(4000).inputs)
    assert 0.2 < (gpu.peak - weights) / (4000 * bytes_per_point(network, 0)) < 1
    del network
    network = take_step(recipe, lesson(4000), "auto")[0].state.network
    assert 0.2 < (gpu.peak - 2 * weights) / (4000 * bytes_per_point(network, 2 if recipe.siamese else 1)) < 1


def test_batches_and_tiles_shrink_to_the_memory(gpu, monkeypatch):
    settings = {"network.unet.widths": (16,), "network.unet.entropy_blocks": "none", "network.head.kind": "softmax"}
    recipe, own = RECIPES["paper"].changed(settings | {"crops": 4, "crop_points": 900, "siamese": 0}), lesson(900)
    monkeypatch.setattr(plain, "_VALUES_AT_ONCE", 1 << 15)
    stepper, losses, gradient = take_step(recipe, own, "auto")
    gpu.capacity = 0.7 * gpu.peak
    smaller, losses_in_parts, gradient_in_parts = take_step(recipe, own, "auto")
    assert smaller.most_points < 3600 <= stepper.most_points
    assert losses_in_parts == pytest.approx(losses, rel=1e-4)  # every crop is the whole scan, so norms agree
    assert (gradient_in_parts - gradient).norm() < 1e-3 * gradient.norm()

    network, xyz = stepper.state.network, np.argwhere(np.ones((800, 5, 1))).astype(np.float32)
    gpu.capacity, gpu.peak = np.inf, 0
    whole = network_probabilities(network, Inputs(xyz, np.sin(xyz)))
    gpu.capacity = 0.8 * gpu.peak
    np.testing.assert_allclose(network_probabilities(network, Inputs(xyz, np.sin(xyz))), whole, atol=1e-5)
    gpu.capacity = gpu.used + 100_000
    with pytest.raises(InputError, match="out of memory"):
        network_probabilities(network, Inputs(xyz, np.sin(xyz)))

    gpu.capacity = np.inf
    monkeypatch.setattr(devices, "free_bytes", lambda device: 3000 * bytes_per_point(network, 1))
    assert take_step(recipe, own, "auto")[0].most_points == 2048


def test_the_trial_places_its_tensors(gpu, monkeypatch):
    trial.try_plain(FAR)
    convolve = plain.convolve
    monkeypatch.setattr(plain, "convolve", lambda x, w, links, mirror, r: convolve(x, w, links, mirror and x.is_cpu, r))
    with pytest.raises(RuntimeError, match="input gradient differed"):
        trial.try_plain(FAR)
