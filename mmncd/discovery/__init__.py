"""Discovery on frozen features. Arrays go in and arrays come out: there is no PyTorch here, and no file."""
