"""What recording asks of a tensor library, and the kernels that it gets back."""
