import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from torch import nn
from torchvision import models

from rbflow.errors import RBFlowError
from rbflow.nn.vision.backbones import load_backbone, restore_backbone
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
