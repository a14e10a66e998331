"""Sessions, batches, handles and bulk data, for both front ends. It knows no Tensor."""
