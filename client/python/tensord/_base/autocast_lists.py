"""Which ops autocast gives 16-bit operands, and which float32. Both front ends use these."""

# PyTorch's lists for CUDA, as far as the daemon has the ops.
NARROWED = frozenset(
    """addmm addmv baddbmm bmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d
    conv_transpose3d einsum linalg_multi_dot linalg_vecdot linear matmul mm mv
    scaled_dot_product_attention""".split()
)
WIDENED = frozenset(
    """acos asin binary_cross_entropy binary_cross_entropy_with_logits cdist cosh cross_entropy
    cumprod cumsum dist erfinv exp expm1 group_norm huber_loss kl_div l1_loss layer_norm
    linalg_matrix_norm linalg_norm linalg_vector_norm log log10 log1p log2 log_softmax logsumexp
    mse_loss nll_loss norm pow prod reciprocal resample rsqrt sinh smooth_l1_loss softmax softplus
    sum tan""".split()
)
# These get float32 if any of their operands has it.
PROMOTED = frozenset("addcdiv addcmul atan2 cross dot index_put scatter_add tensordot vdot".split())
