"""Inference with TRELLIS (Xiang et al., 2024) in plain PyTorch.

Modules and their attributes are named as the tensors of the released checkpoints are.
"""
