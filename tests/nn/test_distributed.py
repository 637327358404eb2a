import os
import subprocess
import sys

import torch

from qiskit_qtwin import nn


def build():
    torch.manual_seed(0)
    model = torch.nn.Sequential(nn.OrthoConv3D(1, 4, 2), torch.nn.Flatten(), nn.OrthoLinear(4, 2))
    return model, torch.randn(2, 3, 1, 2, 2, 2)


def test_two_processes_average_their_gradients(tmp_path):
    command = [sys.executable, __file__, tmp_path]
    workers = [subprocess.Popen([*command, str(rank)]) for rank in range(2)]
    assert [worker.wait(300) for worker in workers] == [0, 0]
    model, shards = build()
    model(shards.flatten(0, 1)).square().mean().backward()
    torch.testing.assert_close(torch.load(tmp_path / "1.pt"), [p.grad for p in model.parameters()])


if __name__ == "__main__":
    folder, rank = sys.argv[1], int(sys.argv[2])
    if sys.platform == "linux":
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    model, shards = build()
    shared = torch.nn.parallel.DistributedDataParallel(model)
    shared(shards[rank]).square().mean().backward()
    torch.save([p.grad for p in model.parameters()], f"{folder}/{rank}.pt")
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
