"""The batched augmentations against torchvision's, one image at a time."""

from itertools import permutations

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from mmengine import Config
from scipy.stats import ks_2samp
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torchvision.transforms import RandomResizedCrop
from torchvision.transforms.v2 import functional as tv

import mmncd
from mmncd.ops import colour, geometry
from mmncd.registry import MODELS, TRANSFORMS


@pytest.fixture
def images():
    torch.manual_seed(0)
    smooth = F.interpolate(torch.rand(24, 3, 6, 6), 32, mode="bilinear")
    return ((0.8 * smooth + 0.2 * torch.rand(24, 3, 32, 32)) * 255).round() / 255


def assert_each(batched, one_by_one, atol=1e-3):
    torch.testing.assert_close(batched, torch.stack(list(one_by_one)), atol=atol, rtol=0)


@pytest.mark.parametrize("size", [8, 18, 32, 50])
def test_resized_crop_and_flip(images, size):
    boxes, flip = geometry.draw_boxes(24, 32, (0.1, 1), images.device), torch.arange(24) % 2 == 0
    crops = (tv.resized_crop(x, *box, [size, size]) for x, box in zip(images, boxes.int().tolist(), strict=True))
    expected = (tv.horizontal_flip(x) if mirrored else x for x, mirrored in zip(crops, flip, strict=True))
    assert_each(geometry.resized_crop(images, boxes, size, flip), expected)


@pytest.mark.parametrize("area", [(0.5, 1), (0.08, 0.5)])
def test_boxes_are_distributed_as_torchvisions(images, area):
    ours = geometry.draw_boxes(3000, 32, area, images.device)
    theirs = torch.tensor([RandomResizedCrop.get_params(images[0], area, (3 / 4, 4 / 3)) for _ in range(3000)])
    assert min(ks_2samp(a, b).pvalue for a, b in zip(ours.T, theirs.T, strict=True)) > 0.01


@pytest.mark.parametrize("padding", ["constant", "reflect"])
def test_shifts_are_the_crops_of_the_padded_image(images, padding):
    crop = TRANSFORMS.build(dict(type="RandomCrop", shift=2, shift_prob=1, padding=padding, flip_prob=0))
    padded = tv.pad(images[0], [2], padding_mode=padding)
    windows = torch.stack([tv.crop(padded, top, left, 32, 32) for top in range(5) for left in range(5)])
    error, window = torch.cdist(crop(images[:1].expand(500, -1, -1, -1), 32).flatten(1), windows.flatten(1), 1).min(1)
    assert error.max() < 1e-3
    assert len(window.unique()) == 25


def test_jitter_in_all_24_orders(images):
    order = torch.tensor(list(permutations(range(4))))
    amounts = torch.cat([0.6 + 0.8 * torch.rand(24, 3), 0.2 * torch.rand(24, 1) - 0.1], dim=1)
    steps = tv.adjust_brightness, tv.adjust_contrast, tv.adjust_saturation, tv.adjust_hue

    def jittered(row):
        image = images[row]
        for kind in order[row]:
            image = steps[kind](image, float(amounts[row, kind]))
        return image

    assert_each(colour.jitter(images, amounts, order), map(jittered, range(24)))


def test_solarize_equalize_and_grey(images):
    images[0], images[1, 0] = 128 / 255, 0  # flat channels, which equalising must leave alone
    thresholds = torch.rand(24)
    assert_each(colour.solarize(images, thresholds), map(tv.solarize, images, thresholds.tolist()))
    assert_each(colour.equalize(images), (tv.equalize((x * 255).round().byte()) / 255 for x in images))
    assert_each(colour.grey(images), map(tv.rgb_to_grayscale, images))


def test_blur_away_from_the_border(images):
    sigmas = torch.linspace(0.1, 2, 24)
    expected = (
        tv.gaussian_blur(x, [21, 21], [float(s)])[:, 10:-10, 10:-10] for x, s in zip(images, sigmas, strict=True)
    )
    assert_each(geometry.gaussian_blur(images, sigmas)[..., 10:-10, 10:-10], expected)


def test_affine_without_distortion_is_a_resize(images):
    affine = TRANSFORMS.build(dict(type="RandomAffine", angle=0, distortion=0, shift=0))
    assert_each(affine(images, 64)[..., 1:-1, 1:-1], (tv.resize(x, [64])[:, 1:-1, 1:-1] for x in images))


@pytest.mark.parametrize("kind", ["ColorJitter", "Equalize", "Grayscale"])
def test_each_image_draws_for_itself(images, kind):
    copies = images[:1].expand(600, -1, -1, -1)
    changed = (TRANSFORMS.build(dict(type=kind, prob=0.3))(copies) != copies).flatten(1).any(1)
    assert changed.float().mean() == pytest.approx(0.3, abs=0.06)


def test_large_images_keep_their_order_and_layout_when_a_cpu_takes_them_in_parts():
    views = dict(plain=dict(crop=dict(type="RandomCrop")))
    preprocessor = MODELS.build(dict(type="MultiView", canvas=256, size=8, mean=[0] * 3, std=[1] * 3, views=views))
    (group,) = preprocessor.augment(torch.arange(9).byte().view(9, 1, 1, 1).expand(9, 3, 256, 256))
    torch.testing.assert_close(255 * group.mean((2, 3, 4)), torch.arange(9.0).expand(2, 9))
    assert group.flatten(0, 1).is_contiguous(memory_format=torch.channels_last)


@given(st.sampled_from(["cifar10", "folders", "digits"]), st.integers(1, 5), st.integers(4, 40), st.integers(0, 999))
def test_any_images_give_views_of_the_right_shape_and_range(name, count, canvas, seed):
    torch.manual_seed(seed)
    views = {key: view | {"size": 9} for key, view in SHIPPED_VIEWS[name].items() if key in ("large", "small")}
    preprocessor = MODELS.build(dict(type="MultiView", canvas=canvas, size=9, mean=[0] * 3, std=[1] * 3, views=views))
    pixels = torch.randint(2 if seed % 2 else 256, (count, 3, canvas, canvas)).byte() * (255 if seed % 2 else 1)
    for group in preprocessor.augment(pixels):
        assert group.shape == (2, count, 3, 9, 9)
        assert -1e-5 <= group.min() <= group.max() <= 1 + 1e-5


SHIPPED_VIEWS = {
    name: Config.fromfile(mmncd.config_path(f"iic/{name}")).to_dict()["data"]["views"]
    for name in ("cifar10", "folders", "digits")
}


class Traffic(TorchDispatchMode):
    """Adds up the bytes that each operation reads and writes."""

    bytes = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view:
            self.bytes += sum(value.nbytes for value in tree_leaves((args, kwargs, result)) if torch.is_tensor(value))
        return result


def test_a_cifar_batch_moves_little_memory_on_a_device():
    views = {name: SHIPPED_VIEWS["cifar10"][name] for name in ("large", "small")}
    preprocessor = MODELS.build(dict(type="MultiView", canvas=32, size=32, mean=[0] * 3, std=[1] * 3, views=views))
    preprocessor.to("meta")
    with Traffic() as traffic:
        preprocessor.augment(torch.zeros(512, 3, 32, 32, dtype=torch.uint8, device="meta"))
    assert traffic.bytes < 1.8e9


@pytest.mark.parametrize("prob", [0, 0.1, 0.8, 1])
def test_with_fixed_shapes_each_image_still_draws_for_itself(images, prob):
    torch.compiler.reset()
    as_on_a_device = torch.compile(TRANSFORMS.build(dict(type="Grayscale", prob=prob)), fullgraph=True, backend="eager")
    grey = colour.grey(images).expand_as(images)
    results = torch.stack([as_on_a_device(images) for _ in range(400)])
    changed = (results == grey).flatten(2).all(-1)
    assert (changed | (results == images).flatten(2).all(-1)).all()
    assert changed.float().mean() == pytest.approx(prob, abs=0.02)
    assert changed.sum(1).float().var() == pytest.approx(24 * prob * (1 - prob), rel=0.25)
