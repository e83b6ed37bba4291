"""The fast path: channels-last, half precision, compiling and the CUDA graph, each checked against a plainer step."""
