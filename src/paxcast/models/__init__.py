"""Forecasting methods."""

import os

# LightGBM, XGBoost and PyTorch read this as they load. Their threads otherwise spin while they wait for each other,
# which on a busy machine takes many times the work itself.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
