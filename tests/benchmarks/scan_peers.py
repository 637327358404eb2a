"""The detector's peers. Each maps the deviations that our segmentation gives to voxel scores."""

import time

import numpy as np
import torch
from monai.losses import DiceLoss
from monai.networks.nets import UNet
from scipy import ndimage, stats

from qiskit_qtwin.anomaly.blocks import pad_to_blocks
from qiskit_qtwin.anomaly.model.networks import compress
from qiskit_qtwin.anomaly.training.fitting import detection_loss


def local_threshold(width):
    """The smoothed distance from the local level of the material, in its own robust deviations."""

    def score(deviation):
        smooth = ndimage.gaussian_filter(deviation, width)
        return np.abs(smooth) / stats.median_abs_deviation(smooth[deviation != 0][::7])

    return score


def train_unet(examples, seconds):
    """MONAI's residual 3D U-Net, on our crops and our loss plus Dice, for so many CPU seconds.

    It has batch norms, since the default instance norm would hide how strong a deviation is.
    """
    torch.manual_seed(0)
    network = UNet(3, 1, 1, (16, 32, 64), (2, 2), num_res_units=2, norm="batch")
    network = network.to(memory_format=torch.channels_last_3d)
    torch.nn.init.constant_(network.model[-1][-1].conv.unit0.conv.bias, -4.0)  # Defects are rare.
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    dice = DiceLoss(batch=True)
    start = time.process_time()
    while (done := (time.process_time() - start) / seconds) < 1:
        optimizer.param_groups[0]["lr"] = 5e-3 * min(0.1 + 30 * done, 1, (1 - done) / 0.8)
        network.train(done < 0.7)  # It ends by training on the statistics that it will use.
        batch = examples.batch(3)
        logits = network(compress(batch.deviation)).contiguous()
        overlap = dice(logits.sigmoid() * batch.weight, batch.mask * batch.weight)
        optimizer.zero_grad()
        (detection_loss(logits, batch) + 0.05 * overlap).backward()
        optimizer.step()
    network.eval()

    @torch.no_grad()
    def score(deviation):
        scan = compress(torch.from_numpy(pad_to_blocks(deviation, 0, 4)))
        # For a batch of one, torch picks a far slower convolution.
        logits = network(scan.expand(2, 1, *scan.shape))[0, 0]
        return logits.numpy()[tuple(map(slice, deviation.shape))]

    return score
