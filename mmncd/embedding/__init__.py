"""From images to frozen features: the inputs, the encoder, the cache and batches."""
