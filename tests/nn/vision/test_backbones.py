import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn
from torchvision import models

from rbflow.data.images.encoder import ImageEncoder
from rbflow.errors import RBFlowError, RBFlowWarning
from rbflow.nn.vision.backbones import (
    Backbone,
    _architecture,
    _architecture_of,
    _blueprint,
    load_backbone,
    restore_backbone,
)
from rbflow.nn.vision.inference import FastBackbone, as_pixels

CPU = torch.device("cpu")
IMAGES = np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype=np.uint8)
PIXELS = as_pixels(IMAGES, CPU)


class Flattening(nn.Module):
    """Cannot be traced, and cannot take channels-last input."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 8, stride=8)

    def forward(self, x):
        return self.conv(x).view(len(x), -1)


@pytest.mark.parametrize(
    ("name", "width"),
    [("small", 128), ("resnet18", 512), ("torchvision:shufflenet_v2_x0_5", 1024), ("test_vit", 64)],
)
def test_a_backbone_is_rebuilt_from_its_blueprint_and_weights(name, width):
    backbone = load_backbone(name, "random", size=32)
    assert backbone.width() == width
    assert not backbone.blueprint.pretrained
    restored = restore_backbone(backbone.blueprint, backbone.net.state_dict())
    assert torch.equal(restored(PIXELS), backbone(PIXELS))


def test_preprocessing_is_the_backbones_own():
    plan = load_backbone("resnet18", "random").blueprint
    assert (plan.name, plan.size, plan.crop_fraction) == ("resnet18.a1_in1k", 224, 0.95)
    assert tuple(load_backbone("test_vit", "random").blueprint.pixel_std) == (0.5, 0.5, 0.5)


def test_a_timm_weights_file_gives_timms_own_features(tmp_path):
    net = timm.create_model("test_resnet").eval()
    save_file(net.state_dict(), tmp_path / "test_resnet.safetensors")
    backbone = load_backbone(str(tmp_path / "test_resnet.safetensors"))
    expected = net.forward_head(net.forward_features(2 * PIXELS - 1), pre_logits=True)
    assert backbone.blueprint.pretrained
    torch.testing.assert_close(backbone(PIXELS), expected)


def test_a_file_of_other_weights_is_refused(tmp_path):
    torch.save(load_backbone("small", size=16).net.state_dict(), tmp_path / "other.pt")
    with pytest.raises(RBFlowError, match="does not hold the weights of test_resnet"):
        load_backbone("test_resnet", str(tmp_path / "other.pt"))


def test_a_pickled_module_is_not_unpickled(tmp_path):
    torch.save(nn.Linear(2, 2), tmp_path / "whole.pt")
    with pytest.raises(RBFlowError, match="state_dict"):
        load_backbone("small", str(tmp_path / "whole.pt"))


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(RBFlowError, match="Did you mean 'resnet18'"):
        load_backbone("resnet-18")


@pytest.mark.parametrize("name", ["test_resnet", "torchvision:shufflenet_v2_x0_5"])
def test_weights_that_cannot_be_downloaded_stop_the_run(name, tmp_path, monkeypatch):
    from huggingface_hub import constants

    asked = []

    class Missing(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Missing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("TORCH_HOME", str(tmp_path))
        monkeypatch.setattr(models.ShuffleNet_V2_X0_5_Weights.DEFAULT.value, "url", f"{url}/w.pth")
        for setting, value in {
            "ENDPOINT": url,
            "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(constants, setting, value)
        with pytest.raises(RBFlowError, match=r"could not be loaded.*`weights`"):
            load_backbone(name)
        server.shutdown()
    assert asked


def test_a_resnet_unfreezes_by_residual_block():
    backbone = load_backbone("resnet18", "random")
    blocks = backbone.blocks()
    assert len(blocks) == 9
    assert blocks[-1] is backbone.net.layer4[1]


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-4), (True, 0.03)])
@pytest.mark.parametrize(
    "name", ["small", "resnet18", "test_efficientnet", "test_vit", Flattening()], ids=str
)
def test_the_fast_path_gives_the_plain_modules_features(name, bfloat16, tolerance):
    backbone = load_backbone(name, "random", size=32)
    generator = torch.Generator().manual_seed(0)
    for part in backbone.modules():
        if isinstance(part, nn.BatchNorm2d):  # or folding would change nothing
            part.running_mean.normal_(0, 0.1, generator=generator)
            part.weight.data.uniform_(0.5, 1.5, generator=generator)
    expected = backbone(PIXELS.contiguous()).detach()
    fast = FastBackbone(backbone, CPU, bfloat16)
    assert (fast(IMAGES) - expected).norm() < tolerance * expected.norm()
    assert (fast(IMAGES[:1]) - expected[:1]).norm() < tolerance * expected.norm()
    assert torch.equal(backbone(PIXELS.contiguous()), expected)


def test_every_older_timm_name_gets_the_preprocessing_of_its_current_one():
    for old, current in timm.models.get_deprecated_models().items():
        try:
            own = timm.get_pretrained_cfg(current)
        except RuntimeError:  # timm points a few of them at weights that it does not have.
            with pytest.raises(RBFlowError, match="unknown to timm"):
                _blueprint(old, True, None)
            continue
        plan = _blueprint(old, True, None)
        assert plan.name == f"{own.architecture}.{own.tag}".removesuffix(".None")
        assert (plan.size, plan.crop_fraction, plan.pixel_mean) == (
            own.input_size[-1],
            own.crop_pct,
            own.mean,
        )
    assert _blueprint("xception.tf_in1k", True, None).name == "legacy_xception.tf_in1k"


@pytest.mark.parametrize(
    "name",
    [
        "xception",
        "test_resnet",
        "convnext_tiny.in12k_ft_in1k_384",  # squashed
        "deepseek_vit_412m",  # given a border
        "volo_d4_448",  # scaled to less than its size
    ],
)
@pytest.mark.parametrize("shape", [(451, 300), (157, 640), (40, 40)])
@pytest.mark.filterwarnings("ignore:Mapping deprecated")
def test_the_cnn_sees_what_timm_would_give_it(name, shape):
    if not timm.is_model(name):
        pytest.skip("needs a later timm")
    config = timm.get_pretrained_cfg("legacy_xception" if name == "xception" else name).to_dict()
    transform = timm.data.create_transform(**timm.data.resolve_data_config({}, config))
    image = Image.fromarray(IMAGES[0, :12, :12]).resize(shape, Image.Resampling.BICUBIC)
    plan = _blueprint(name, True, None)
    view = np.array(ImageEncoder(plan, {}, torch.zeros(1)).framing.view(image))
    backbone = Backbone(nn.Flatten(), plan)
    seen = backbone(as_pixels(view[None], CPU))[0]
    assert (seen - transform(image).flatten()).abs().mean() < 0.005


def test_a_weights_file_brings_the_preprocessing_that_it_was_published_with(tmp_path):
    first, second = (Path(w.url).name for w in models.ResNet50_Weights)
    assert _blueprint("torchvision:resnet50", True, Path(first)).crop_fraction == 224 / 256
    assert _blueprint("torchvision:resnet50", True, Path(second)).crop_fraction == 224 / 232
    swag = Path(Path(models.ViT_B_16_Weights.IMAGENET1K_SWAG_E2E_V1.url).name)
    assert _blueprint(_architecture_of(swag), True, swag).size == 384

    own = {"input_size": [3, 48, 48], "mean": [0.1, 0.2, 0.3], "crop_mode": "squash"}
    config = {"architecture": "test_resnet", "pretrained_cfg": own}
    (tmp_path / "config.json").write_text(json.dumps(config))
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "model.safetensors")
    plan = load_backbone(str(tmp_path / "model.safetensors")).blueprint
    assert (plan.size, plan.pixel_mean, plan.crop_mode) == (48, own["mean"], "squash")


def test_a_transformers_file_is_adapted_to_another_size_as_timm_adapts_it(tmp_path):
    save_file(timm.create_model("test_vit").state_dict(), file := tmp_path / "w.safetensors")
    source = {"pretrained": True, "pretrained_cfg_overlay": {"file": str(file)}}
    expected = timm.create_model("test_vit", img_size=32, num_classes=0, **source).eval()
    backbone = load_backbone("test_vit", str(file), size=32)
    torch.testing.assert_close(backbone(PIXELS), expected(2 * PIXELS - 1))


def test_a_torchvision_transformer_is_rebuilt_at_the_size_of_its_weights():
    with torch.device("meta"):
        net = _architecture(_blueprint("torchvision:vit_h_14", True, None), download=False)
    assert net.encoder.pos_embedding.shape == (1, 1 + (518 // 14) ** 2, 1280)


def test_a_backbone_that_expects_no_square_is_named():
    net = nn.Flatten()
    net.pretrained_cfg = timm.get_pretrained_cfg("test_vit").to_dict() | {"input_size": (3, 64, 48)}
    with pytest.warns(RBFlowWarning, match="48 wide and 64 high"):
        load_backbone(net)
