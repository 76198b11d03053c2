"""The GPU path: from the arrays' layouts to kernels, their traits and their launch shapes."""
