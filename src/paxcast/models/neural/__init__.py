"""Neural networks, on PyTorch: MTL-STNN, its ablations and K-Sp-LSTM."""
