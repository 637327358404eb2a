"""The torch side of ``run_on``: swapping engines, pricing calls, and measured gradients."""
