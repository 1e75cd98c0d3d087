import torch
from torchvision import transforms as T

from rbflow.nn.vision.augment import Augmentation, auto_augment, warp

PIXELS = torch.rand(1, 3, 20, 20, generator=torch.Generator().manual_seed(0))


def augmented(augmentation, pixels=PIXELS):
    maps = augmentation.draw(200, 20, torch.Generator().manual_seed(0))
    return warp(pixels.expand(200, -1, -1, -1), maps)


def matches(images, expected):
    return (images - expected).abs().amax((1, 2, 3)) < 1e-4


def test_no_augmentation_changes_nothing():
    assert matches(augmented(Augmentation()), PIXELS).all()


def test_about_half_of_the_images_are_mirrored():
    images = augmented(Augmentation(flip=True))
    mirrored = matches(images, PIXELS.flip(3))
    assert (mirrored ^ matches(images, PIXELS)).all()
    assert 70 < mirrored.sum() < 130


def test_shifts_are_whole_pixels_in_every_direction():
    middles = augmented(Augmentation(shift=0.05))[..., 1:19, 1:19]
    crops = [PIXELS[..., y : y + 18, x : x + 18] for y in range(3) for x in range(3)]
    found = torch.stack([matches(middles, crop) for crop in crops])
    assert found.any(0).all()
    assert found.any(1).all()


def test_a_crop_keeps_its_share_of_the_side():
    rows = augmented(Augmentation(zoom=0.3), torch.linspace(0, 1, 20).expand(1, 3, 20, 20))[:, 0, 0]
    kept = rows[:, -1] - rows[:, 0]
    assert 0.69 < kept.min() < 0.73
    assert kept.max() > 0.97


def test_autoaugment_is_torchvisions_image_by_image():
    images = torch.randint(256, (12, 3, 16, 16), generator=torch.Generator().manual_seed(0)).byte()
    before = torch.get_rng_state()
    found = auto_augment(images / 255, "cifar10", torch.arange(12))
    assert torch.equal(torch.get_rng_state(), before)
    assert not torch.equal(found, images / 255)
    policy = T.AutoAugment(T.AutoAugmentPolicy.CIFAR10, T.InterpolationMode.BILINEAR, [128] * 3)
    for seed, image in enumerate(images):
        torch.manual_seed(seed)
        torch.testing.assert_close(found[seed], T.ToTensor()(policy(T.ToPILImage()(image))))
