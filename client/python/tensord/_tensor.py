"""The Tensor class."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from tensord import autograd, linalg
from tensord._base import types
from tensord._base.errors import OutOfRangeError
from tensord._base.op import Op
from tensord._base.types import DTYPES
from tensord._core import dispatch, transfer
from tensord._core.grad_state import LEAF, PLAIN, mode
from tensord._core.storage import UntypedStorage
from tensord._core.tensor_base import TensorBase
from tensord._generated import ops
from tensord._generated.methods import Methods
from tensord._interop import dlpack, ndarrays
from tensord._schema import op_table
from tensord._session import Session
from tensord._wrappers import functions, indexing, printing, shapes
from tensord._wrappers.at import At

_Operator = Callable[["Tensor", Any], "Tensor"]
_OPERANDS = (int, float, complex, np.generic)


def _operator(op: Op, reflected: bool = False) -> _Operator:
    has_option = len(op.operands) > 2
    call = dispatch.call

    def apply(self: Tensor, other: Any) -> Any:
        if not isinstance(other, Tensor) and not isinstance(other, _OPERANDS):
            if not isinstance(other, np.ndarray):
                return NotImplemented
            other = ndarrays.beside(self, other)
        if reflected:
            self, other = other, self
        # With `*options`, Python would leave its fast way of calling.
        return call(op, self, other, None) if has_option else call(op, self, other)

    return apply


def _operators(op: Op, in_place: Op) -> tuple[_Operator, _Operator, _Operator]:
    return _operator(op), _operator(op, reflected=True), _operator(in_place)


def _numpy_protocols() -> Any:
    """NumPy's functions are built on the whole public API, so they are loaded on first use."""
    from tensord._numpy_api import protocols

    return protocols


def _cast(name: str) -> Callable[[Tensor], Tensor]:
    def cast(self: Tensor) -> Tensor:
        return self.to(DTYPES[name])

    cast.__doc__ = f"The tensor as {name}."
    return cast


def _part(view: Callable[[Tensor], Tensor]) -> property:
    def assign(self: Tensor, values: Tensor | types.Number) -> None:
        view(self).copy_(values)

    return property(view, assign)


class Tensor(TensorBase, Methods):
    """A handle to a strided array in a daemon. Dropping it frees the memory there."""

    __module__ = "tensord"
    __slots__ = ()

    def __new__(cls, *args: Any) -> Tensor:
        raise TypeError("make a tensor with tensord.tensor, tensord.zeros or another function")

    # What the client knows without asking.

    @property
    def shape(self) -> types.Size:
        return self._spec.shape

    @property
    def ndim(self) -> builtins.int:
        return len(self._spec.shape)

    @property
    def dtype(self) -> types.dtype:
        return self._spec.dtype

    @property
    def device(self) -> types.device:
        return self._spec.device

    @property
    def is_cuda(self) -> builtins.bool:
        return self.device.type == "cuda"

    @property
    def is_cpu(self) -> builtins.bool:
        return self.device.type == "cpu"

    @property
    def itemsize(self) -> builtins.int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> builtins.int:
        return self.numel() * self.itemsize

    def dim(self) -> builtins.int:
        return self.ndim

    def numel(self) -> builtins.int:
        return self._spec.shape.numel()

    def element_size(self) -> builtins.int:
        return self.dtype.itemsize

    def is_floating_point(self) -> builtins.bool:
        return self.dtype.is_floating_point

    def is_complex(self) -> builtins.bool:
        return self.dtype.is_complex

    def storage_offset(self) -> builtins.int:
        return self._offset

    def untyped_storage(self) -> UntypedStorage:
        """The bytes that this tensor and its views share."""
        return UntypedStorage(self)

    def data_ptr(self) -> builtins.int:
        """Tells apart storages, and places in them. It is not an address in this process."""
        return self._own_storage().token + self._offset * self.itemsize

    @overload
    def size(self) -> types.Size: ...
    @overload
    def size(self, dim: builtins.int) -> builtins.int: ...
    def size(self, dim: builtins.int | None = None) -> Any:
        return self._along(self._spec.shape, dim)

    @overload
    def stride(self) -> tuple[builtins.int, ...]: ...
    @overload
    def stride(self, dim: builtins.int) -> builtins.int: ...
    def stride(self, dim: builtins.int | None = None) -> Any:
        return self._along(self._spec.strides, dim)

    def _along(self, values: Sequence[builtins.int], dim: builtins.int | None) -> Any:
        if dim is not None and not -len(values) <= dim < len(values):
            raise OutOfRangeError(f"dimension {dim} is out of range for shape {tuple(self.shape)}")
        return values if dim is None else values[dim]

    def is_contiguous(self) -> builtins.bool:
        expected = 1
        for size, stride in zip(self.shape[::-1], self._spec.strides[::-1]):
            if size != 1 and stride != expected:
                return self.numel() == 0
            expected *= size
        return True

    # Autograd.

    @property
    def requires_grad(self) -> builtins.bool:
        return self._state.kind != PLAIN

    @requires_grad.setter
    def requires_grad(self, required: builtins.bool) -> None:
        self.requires_grad_(required)

    @property
    def is_leaf(self) -> builtins.bool:
        return self._state.kind == PLAIN or (self._state.kind == LEAF and not self._spec.is_view)

    grad = property(autograd._get_grad, autograd._set_grad)

    @property
    def data(self) -> Tensor:
        """The same as `detach()`. Assigning to it copies values of the same shape and dtype."""
        return self.detach()

    @data.setter
    def data(self, values: Tensor) -> None:
        if (values.shape, values.dtype) != (self.shape, self.dtype):
            raise NotImplementedError("assigning to .data cannot change the shape or the dtype")
        self.detach().copy_(values.detach())

    def requires_grad_(self, requires_grad: builtins.bool = True) -> Tensor:
        """Sets whether gradients flow to this leaf."""
        if requires_grad != self.requires_grad:
            dispatch.call(op_table.REQUIRES_GRAD_, self, requires_grad)
            self._become_leaf(requires_grad)
        return self

    def retain_grad(self) -> None:
        """Makes a computed tensor keep its gradient, as a leaf does."""
        dispatch.call(op_table.RETAIN_GRAD, self)
        if not self.is_leaf:
            self._own_slot().retained = True

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: builtins.bool | None = None,
        create_graph: builtins.bool = False,
        inputs: Tensor | Iterable[Tensor] | None = None,
    ) -> None:
        """Adds this tensor's gradients to the `.grad` of the leaves. It does not wait."""
        autograd.backward(self, gradient, retain_graph, create_graph, inputs=inputs)

    # Reading, which waits.

    def item(self) -> Any:
        """The value of a tensor with one element, as a Python number."""
        if self.numel() != 1:
            raise RuntimeError(f"a tensor of shape {tuple(self.shape)} is not a single number")
        return transfer.download(self).item()

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
        return transfer.download(self).tolist()

    numpy = ndarrays.to_numpy
    __array__ = ndarrays.to_array
    __array_interface__ = property(ndarrays.interface)
    __dlpack__ = dlpack.export
    __dlpack_device__ = dlpack.device_of

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        return _numpy_protocols().array_ufunc(self, ufunc, method, *inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return _numpy_protocols().array_function(self, function, args, options)

    def __bool__(self) -> builtins.bool:
        return bool(self.item())

    def __int__(self) -> builtins.int:
        return int(self.item())

    def __float__(self) -> builtins.float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> builtins.int:
        if self.dtype._kind > 1 or self.numel() != 1:
            raise TypeError("only an integer tensor with one element can be an index")
        return int(self)

    def __repr__(self) -> str:
        return printing.describe(self)

    def __format__(self, format_spec: str) -> str:
        return (
            format(self.item(), format_spec)
            if self.ndim == 0 and (format_spec or not mode.transforms)
            else object.__format__(self, format_spec)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (
            transfer.download(self),
            self.dtype,
            str(self.device),
            self.requires_grad,
        )

    def __deepcopy__(self, memo: dict[builtins.int, Any]) -> Tensor:
        return transfer.tensor(self, requires_grad=self.requires_grad)

    # Conversions and views.

    def to(self, *args: Any, **kwargs: Any) -> Tensor:
        """The tensor with a `dtype`, on a `device`, in a session, or like another. It copies only
        if need be."""
        session = kwargs.pop("session", None)
        options: dict[str, Any] = {"device": None, "dtype": None, "copy": False}
        for arg in args:
            if isinstance(arg, Tensor):
                options.update(device=arg.device, dtype=arg.dtype)
            elif isinstance(arg, types.dtype):
                options["dtype"] = arg
            elif isinstance(arg, Session):
                session = arg
            elif arg is not None:
                options["device"] = types.full_name(arg)
        kwargs.pop("non_blocking", None)  # No op blocks.
        if unknown := kwargs.keys() - options.keys():
            raise TypeError(f"to: there is no parameter {unknown.pop()!r}")
        options.update(kwargs)
        if session is not None and session._client is not self._spec.session:
            return transfer.move(self, session._client, options["device"]).to(options["dtype"])
        result: Tensor = dispatch.call(op_table.TO, self, *options.values())
        return result

    def cpu(self) -> Tensor:
        """The tensor on the daemon's CPU."""
        return self if self.device.type == "cpu" else self.to("cpu")

    def cuda(
        self,
        device: types.Device | builtins.int | None = None,
        non_blocking: builtins.bool = False,
    ) -> Tensor:
        """The tensor on one of the daemon's GPUs."""
        return self.to("cuda" if device is None else device)

    def type_as(self, other: Tensor) -> Tensor:
        return self.to(other.dtype)

    def type(self, dtype: types.dtype) -> Tensor:
        return self.to(dtype)

    def view_as(self, other: Tensor) -> Tensor:
        return self.view(other.shape)

    def reshape_as(self, other: Tensor) -> Tensor:
        return self.reshape(other.shape)

    def expand_as(self, other: Tensor) -> Tensor:
        return self.expand(other.shape)

    @property
    def T(self) -> Tensor:
        """The view with the dimensions reversed."""
        return self.permute(range(self.ndim)[::-1])

    @property
    def mT(self) -> Tensor:
        """The view with the last two dimensions swapped."""
        return self.transpose(-2, -1)

    @property
    def mH(self) -> Tensor:
        """The conjugate transpose of the last two dimensions."""
        return self.adjoint()

    H = mH
    real, imag = _part(ops.real), _part(ops.imag)

    @property
    def at(self) -> At:
        """For updates that return a copy, such as `x.at[index].add(values)`."""
        return At(self)

    def resolve_conj(self) -> Tensor:
        """The tensor itself, as `conj` is never put off."""
        return self

    def new_tensor(
        self,
        data: Any,
        *,
        dtype: types.dtype | None = None,
        device: types.Device | None = None,
        requires_grad: builtins.bool = False,
    ) -> Tensor:
        """Like `tensor`, with this tensor's dtype and device by default."""
        return transfer.create(
            self._spec.session, data, dtype or self.dtype, device or self.device, requires_grad
        )

    def new_full(
        self,
        size: Sequence[builtins.int],
        fill_value: types.Number,
        *,
        dtype: types.dtype | None = None,
        device: types.Device | None = None,
        requires_grad: builtins.bool = False,
    ) -> Tensor:
        """Like `full`, with this tensor's dtype and device by default."""
        arguments = size, fill_value, dtype or self.dtype, device or self.device, requires_grad
        result: Tensor = dispatch.call(op_table.FULL, *arguments, session=self._spec.session)
        return result

    def new_zeros(self, *size: Any, **options: Any) -> Tensor:
        return self.new_full(types.gathered(size, None), 0, **options)

    new_empty = new_zeros

    def new_ones(self, *size: Any, **options: Any) -> Tensor:
        return self.new_full(types.gathered(size, None), 1, **options)

    def where(self, condition: Tensor, other: Tensor | types.Number) -> Tensor:
        result: Tensor = functions.where(condition, self, other)
        return result

    def polygamma(self, n: builtins.int) -> Tensor:
        return functions.polygamma(n, self)

    def __len__(self) -> builtins.int:
        if self.ndim == 0:
            raise TypeError("a 0-d tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self.select(0, i) for i in range(len(self)))

    def __reversed__(self) -> Tensor:
        return self.flip(0) if self.ndim else self

    def __contains__(self, value: Tensor | types.Number) -> builtins.bool:
        return bool(self.eq(value).any())

    def __pos__(self) -> Tensor:
        return self

    def __hash__(self) -> builtins.int:
        return id(self)

    __getitem__ = indexing.get_item
    __setitem__ = indexing.set_item
    select = indexing.select
    narrow = indexing.narrow
    as_strided = indexing.as_strided
    view = shapes.view
    split = shapes.split
    tensor_split = shapes.tensor_split
    ravel = shapes.ravel
    nonzero = functions.nonzero
    argwhere = functions.argwhere
    repeat_interleave = functions.repeat_interleave
    median = functions.median
    nanmedian = functions.nanmedian
    clamp_min, clamp_min_ = functions.clamp_min, functions.clamp_min_
    clamp_max, clamp_max_ = functions.clamp_max, functions.clamp_max_
    cross = functions.cross
    det, slogdet, inverse, pinverse = linalg.det, linalg.slogdet, linalg.inv, linalg.pinv
    matrix_power, matrix_exp = linalg.matrix_power, linalg.matrix_exp
    ndimension, nelement = dim, numel
    max = functions.max
    min = functions.min
    equal = functions.equal
    allclose = functions.allclose

    __neg__ = ops.neg
    __abs__ = ops.abs
    __invert__ = ops.bitwise_not
    __matmul__, __rmatmul__ = _operator(op_table.MATMUL), _operator(op_table.MATMUL, reflected=True)
    __lshift__, __rlshift__, __ilshift__ = _operators(
        op_table.BITWISE_LEFT_SHIFT, op_table.BITWISE_LEFT_SHIFT_
    )
    __rshift__, __rrshift__, __irshift__ = _operators(
        op_table.BITWISE_RIGHT_SHIFT, op_table.BITWISE_RIGHT_SHIFT_
    )
    __add__, __radd__, __iadd__ = _operators(op_table.ADD, op_table.ADD_)
    __sub__, __rsub__, __isub__ = _operators(op_table.SUB, op_table.SUB_)
    __mul__, __rmul__, __imul__ = _operators(op_table.MUL, op_table.MUL_)
    __truediv__, __rtruediv__, __itruediv__ = _operators(op_table.DIV, op_table.DIV_)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(
        op_table.FLOOR_DIVIDE, op_table.FLOOR_DIVIDE_
    )
    __mod__, __rmod__, __imod__ = _operators(op_table.REMAINDER, op_table.REMAINDER_)
    __pow__, __rpow__, __ipow__ = _operators(op_table.POW, op_table.POW_)
    __and__, __rand__, __iand__ = _operators(op_table.BITWISE_AND, op_table.BITWISE_AND_)
    __or__, __ror__, __ior__ = _operators(op_table.BITWISE_OR, op_table.BITWISE_OR_)
    __xor__, __rxor__, __ixor__ = _operators(op_table.BITWISE_XOR, op_table.BITWISE_XOR_)
    __eq__ = _operator(op_table.EQ)  # type: ignore[assignment]
    __ne__ = _operator(op_table.NE)  # type: ignore[assignment]
    __lt__ = _operator(op_table.LT)
    __le__ = _operator(op_table.LE)
    __gt__ = _operator(op_table.GT)
    __ge__ = _operator(op_table.GE)

    bool = _cast("bool")
    byte = _cast("uint8")
    char = _cast("int8")
    short = _cast("int16")
    int = _cast("int32")
    long = _cast("int64")
    half = _cast("float16")
    bfloat16 = _cast("bfloat16")
    float = _cast("float32")
    double = _cast("float64")
    cfloat = _cast("complex64")
    cdouble = _cast("complex128")


TensorBase._tensor_class = Tensor


# Pickles name this function, so it must stay in this module.
def _rebuild(array: NDArray[Any], dtype: types.dtype, device: str, requires_grad: bool) -> Tensor:
    return transfer.tensor(array, dtype=dtype, device=device, requires_grad=requires_grad)
