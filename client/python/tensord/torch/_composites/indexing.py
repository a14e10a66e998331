"""Ops that gather rows into groups, count them, or write them back."""

from __future__ import annotations

import math
from typing import Any

import torch
import torch.nn.functional as F

from tensord.torch._composites.precision import rounding_once

_EMPTY_SEGMENT = {"amax": -math.inf, "amin": math.inf, "mean": math.nan, "prod": 1, "sum": 0}


def _first_maxima(rows: Any, bags: Any, count: int) -> Any:
    """Only the first row that has a bag's maximum gets its gradient."""
    places = torch.arange(len(rows), device=rows.device)[:, None].expand_as(rows)
    maxima = rows.new_zeros(count, rows.shape[1]).scatter_reduce(
        0, bags, rows.detach(), "amax", include_self=False
    )
    candidates = places.where((rows == maxima.gather(0, bags)) | rows.isnan(), len(rows))
    winners = places.new_full(maxima.shape, len(rows)).scatter_reduce(0, bags, candidates, "amin")
    return F.pad(rows, (0, 0, 0, 1)).gather(0, winners)


def _embedding_bag(
    weight: Any,
    indices: Any,
    offsets: Any,
    scale_by_frequency: bool = False,
    mode: int = 0,
    sparse: bool = False,
    factors: Any = None,
    has_end: bool = False,
    padding: int = -1,
) -> Any:
    """The modes are sum, mean and max."""
    count = len(offsets) - has_end
    indices, offsets = indices.long(), offsets.long()
    bags = (
        torch.searchsorted(offsets, torch.arange(len(indices), device=offsets.device), right=True)
        - 1
    )
    bags = bags.masked_fill(indices == padding, count)  # A spare bag takes what does not count.
    rows = F.embedding(indices, weight, scale_grad_by_freq=scale_by_frequency)
    rows = rows if factors is None else rows * factors[:, None]
    spread = bags[:, None].expand_as(rows)
    if mode == 2:
        result = _first_maxima(rows, spread, count + 1)
    else:
        result = rows.new_zeros(count + 1, rows.shape[1])
        result = result.scatter_reduce(0, spread, rows, ("sum", "mean")[mode], include_self=False)
    return result[:count], bags, bags.new_zeros(count), bags.new_zeros(count)


def _renormalize(weight: Any, indices: Any, limit: float, order: float) -> Any:
    rows = weight[indices := indices.flatten()]
    norms = torch.linalg.vector_norm(rows, order, dim=1, keepdim=True)
    return weight.index_put_(
        (indices,), rows.where(norms <= limit, rows * (limit / (norms + 1e-7)))
    )


def _segment_reduce(data: Any, reduce: str, *, axis: int = 0, **options: Any) -> Any:
    offsets, initial = options.get("offsets"), options.get("initial")
    if offsets is None:
        offsets = F.pad(options["lengths"].cumsum(-1), (1, 0))
    reduce, axis = {"max": "amax", "min": "amin"}.get(reduce, reduce), axis % data.ndim
    count, tail = offsets.shape[-1] - 1, (..., *[None] * (data.ndim - axis - 1))
    places = torch.arange(data.shape[axis], device=data.device).expand(data.shape[: axis + 1])
    # The first and last segments take what lies outside the offsets.
    segments = torch.searchsorted(offsets.long(), places, right=True)[tail].expand_as(data)
    shape = (*data.shape[:axis], count + 2, *data.shape[axis + 1 :])
    how = "sum" if reduce == "mean" else reduce
    start = data.new_full(shape, _EMPTY_SEGMENT[how] if initial is None else initial)
    result = start.scatter_reduce(axis, segments, data, how).narrow(axis, 1, count)
    if reduce == "mean":
        lengths = offsets.diff()[tail]
        return result / (lengths if initial is None else lengths.clamp(min=1))
    return result


def _put(x: Any, index: Any, source: Any, accumulate: bool = False) -> Any:
    return x.flatten().index_put((index.flatten(),), source.flatten(), accumulate).view(x.shape)


def _index_reduce(x: Any, dim: int, index: Any, source: Any, reduce: str, **options: Any) -> Any:
    shape = [-1 if d == dim % source.ndim else 1 for d in range(source.ndim)]
    return x.scatter_reduce(
        dim, index.long().view(shape).expand_as(source), source, reduce, **options
    )


def _hash(x: Any, dim: Any = (), *, keepdim: bool = False, mode: int = 0) -> Any:
    """The exclusive or of the elements' 64 bits, by folding them in half until one is left."""
    shape = x.sum(dim or None, keepdim).shape
    dims = tuple(dim or range(x.ndim)) if x.ndim else ()
    words = x.double().view(torch.int64) if x.is_floating_point() else x.long()
    words = words.movedim(dims, tuple(range(len(dims))))
    words = words.reshape(math.prod(words.shape[: len(dims)]), *shape)
    while len(words) > 1:
        half = (len(words) + 1) // 2
        words = torch.cat(
            [words[: len(words) - half] ^ words[half:], words[len(words) - half : half]]
        )
    return words.sum(0).view(torch.uint64)


def _search_number(sequence: Any, number: Any, **options: Any) -> Any:
    return torch.searchsorted(sequence, torch.tensor(number, device=sequence.device), **options)


def _nonzero_static(x: Any, *, size: int, fill_value: int = -1) -> Any:
    """The k-th nonzero element is where the running count reaches k, so nothing waits."""
    wanted = torch.arange(1, size + 1, device=x.device)
    places = torch.searchsorted((x != 0).flatten().cumsum(0), wanted)[:, None]
    sizes = [max(size, 1) for size in x.shape]
    steps = torch.tensor([math.prod(sizes[d + 1 :]) for d in range(x.ndim)], dtype=torch.int64)
    coordinates = places // steps.to(x.device) % places.new_tensor(sizes)
    return coordinates.masked_fill(places >= x.numel(), fill_value)


def _histogram_edges(x: Any, bins: list[int], *, range: Any = None, **_: Any) -> list[Any]:
    points, edges = x.reshape(-1, x.shape[-1]), []
    for d, count in enumerate(bins):
        if range is not None:
            low, high = range[2 * d : 2 * d + 2]
        else:
            low, high = map(float, points[:, d].aminmax()) if len(points) else (0.0, 1.0)
        margin = 0.5 * (low == high)
        edges.append(
            torch.linspace(low - margin, high + margin, count + 1, dtype=x.dtype, device=x.device)
        )
    return edges


def _histogram_counts(x: Any, bins: list[Any], *, weight: Any = None, density: bool = False) -> Any:
    points = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    weights = points.new_ones(len(points)) if weight is None else weight.flatten()
    cells, volumes = points.new_zeros(len(points), dtype=torch.int64), points.new_ones(())
    for values, edges in zip(points.T, bins):
        found = torch.searchsorted(edges, values, right=True) - 1
        cells = cells * (len(edges) - 1) + found.clamp(0, len(edges) - 2)
        weights = weights.where((values >= edges[0]) & (values <= edges[-1]), 0)
        volumes = volumes[..., None] * edges.diff()
    counts = volumes.new_zeros(volumes.numel()).index_add(0, cells, weights).view(volumes.shape)
    return counts / counts.sum() / volumes if density else counts


def _histogram_by_count(x: Any, bins: list[int], *, range: Any = None, **options: Any) -> Any:
    return _histogram_counts(x, _histogram_edges(x, bins, range=range), **options)


def _histogram(x: Any, bins: Any = 100, *, range: Any = None, **options: Any) -> Any:
    points = x.reshape(x.numel(), 1)
    edges = (
        _histogram_edges(points, [bins], range=range) if isinstance(bins, int) else [bins.clone()]
    )
    return _histogram_counts(points, edges, **options), edges[0]


KERNELS = {
    "_histogramdd_bin_edges": _histogram_edges,
    "_histogramdd_from_bin_cts": _histogram_by_count,
    "_histogramdd_from_bin_tensors": _histogram_counts,
    "_unique": lambda x, *flags: torch._unique2(x, *flags)[:2],
    "embedding_renorm_": _renormalize,
    "equal": lambda a, b: a.shape == b.shape and bool((a == b).all()),
    "hash_tensor": _hash,
    "histogram.bin_ct": _histogram,
    "histogram.bins_tensor": _histogram,
    "index_reduce": _index_reduce,
    "nonzero_static": _nonzero_static,
    "put_": lambda x, *args: x.copy_(_put(x, *args)),
    "searchsorted.Scalar": _search_number,
}
DIFFERENTIATED = {
    "_embedding_bag": rounding_once(_embedding_bag),
    "_embedding_bag_forward_only": rounding_once(_embedding_bag),
    "segment_reduce": rounding_once(_segment_reduce),
}
