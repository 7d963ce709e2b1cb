"""Runs one training step of a small compiled model on the xpu device."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.LayerNorm(32), nn.Linear(32, 4)).to("xpu")
torch.compile(model, fullgraph=True)(torch.ones(8, 16).to("xpu")).sum().backward()
torch.xpu.synchronize()
