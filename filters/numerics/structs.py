"""Named tuples of arrays, and records of numbers, that kernels take by reference.

numba passes a tuple as its every word, some 500 for the filter, and works out its type afresh in
each call from Python. That would be a third of the time to compile, and most of a small call.
"""

import ctypes
import hashlib
import inspect
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, Self, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, models, register_model, typeof_impl, unbox
from numba.np.numpy_support import as_dtype

from sohmm.filters.numerics.interpreted import STAND_IN

Tuple = TypeVar("Tuple", bound=type)
Numbers = TypeVar("Numbers", bound="Record")

_C_TYPES: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
_STRUCTS: set[object] = set()
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_BYTE, _INT, _WORD, _POINTER = cgutils.int8_t, cgutils.int32_t, cgutils.intp_t, cgutils.voidptr_t
_HEAD = ir.ArrayType(_BYTE, object.__basicsize__)
# The starts of PyArrayObject, PyArray_Descr and PyTupleObject, which their C interfaces fix.
_ARRAY = ir.LiteralStructType([_HEAD, _POINTER, _INT, *[_POINTER] * 4, _INT])
_DESCRIPTION = ir.LiteralStructType([_HEAD, _POINTER, *[_BYTE] * 4, _INT, ir.IntType(64), _WORD])
_TUPLE = ir.LiteralStructType([_HEAD, _WORD, ir.ArrayType(_POINTER, 0)])
_ORDER_FLAGS = {"C": 1, "F": 2, "A": 0}
_DATA, _DIMENSIONS, _SHAPE, _STRIDES, _DTYPE, _FLAGS, _KIND, _SIZE = 1, 2, 3, 4, 6, 7, 2, 8


class Record(ctypes.Structure):
    """Named numbers that Python and kernels both read and write. They are 0 unless given."""

    def as_array(self) -> np.ndarray:
        """A view, as one row."""
        return np.frombuffer(memoryview(self), _dtype_of(type(self)))

    def copy(self) -> Self:
        return type(self).from_buffer_copy(self)


def record(fields: type[Numbers]) -> type[Numbers]:
    """Lay out a `Record` from its annotations, each of which is int or float."""
    fields._fields_ = [(name, _C_TYPES[kind]) for name, kind in fields.__annotations__.items()]
    typeof_impl.register(fields)(lambda _value, _context: numba.from_dtype(_dtype_of(fields)))
    return fields


@cache
def _dtype_of(fields: type[Record]) -> np.dtype[Any]:
    return np.dtype(list(fields.__annotations__.items()), align=True)


class Struct(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, members: dict[str, types.Type]) -> None:
        self.members = members
        super().__init__(f"{name}_{hashlib.sha256(str(members).encode()).hexdigest()[:8]}")


def _type_of(value: object, annotation: object) -> types.Type:
    """A number has the type that was declared for it, whichever it is given as."""
    return _SCALARS.get(annotation) or numba.typeof(value)  # type: ignore[call-overload]


def struct(named_tuple: Tuple) -> Tuple:
    """Kernels may read its fields. They cannot make one, or return its arrays."""

    def typeof(value: Any, _context: object) -> Struct:
        fields = zip(named_tuple.__annotations__.items(), value, strict=True)
        members = {name: _type_of(part, annotation) for (name, annotation), part in fields}
        return Struct(named_tuple.__name__, members)

    typeof_impl.register(named_tuple)(typeof)
    _STRUCTS.add(named_tuple)
    return named_tuple


@register_model(Struct)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Struct) -> None:
        super().__init__(manager, kind, _POINTER)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Struct

    def generic_resolve(self, kind: Struct, name: str) -> types.Type | None:
        return kind.members.get(name)


def _layout(context: Any, kind: Struct) -> ir.Type:
    return ir.LiteralStructType([context.get_value_type(one) for one in kind.members.values()])


@lower_getattr_generic(Struct)  # type: ignore[untyped-decorator]
def _field(context: Any, builder: ir.IRBuilder, kind: Struct, value: Any, name: str) -> Any:
    whole = builder.bitcast(value, _layout(context, kind).as_pointer())
    field = builder.load(cgutils.gep_inbounds(builder, whole, 0, list(kind.members).index(name)))
    # No store can change it, so LLVM may lift it out of a loop.
    field.set_metadata("invariant.load", builder.module.add_metadata([]))
    return field


@unbox(Struct)  # type: ignore[untyped-decorator]
def _unbox(kind: Struct, value: Any, c: Any) -> NativeValue:
    native = cgutils.alloca_once(c.builder, _layout(c.context, kind))
    failed = _store(c, types.Tuple(list(kind.members.values())), value, native)
    return NativeValue(c.builder.bitcast(native, _POINTER), is_error=failed)


def _store(c: Any, kind: types.Type, item: Any, pointer: Any) -> Any:
    """Unbox a member, and return whether that failed. An array or a record is only borrowed."""
    builder, failed = c.builder, cgutils.false_bit
    if isinstance(kind, types.Array):
        dtype, order = as_dtype(kind.dtype), _INT(_ORDER_FLAGS[kind.layout])
        form = _BYTE(ord(dtype.kind)), _WORD(dtype.itemsize), order
        return builder.call(
            _borrow(c, kind.ndim), [item, builder.bitcast(pointer, _POINTER), *form]
        )
    if isinstance(kind, types.BaseTuple):
        items = builder.bitcast(item, _TUPLE.as_pointer())
        for place, member in enumerate(kind):
            part, into = (
                builder.load(cgutils.gep(builder, items, 0, 2, place)),
                cgutils.gep(builder, pointer, 0, place),
            )
            failed = builder.or_(failed, _store(c, member, part, into))
        return failed
    if isinstance(kind, types.Record):
        view = c.pyapi.alloca_buffer()
        c.pyapi.get_buffer(item, view)
        start = builder.load(builder.bitcast(view, pointer.type))
        builder.store(start, pointer)
        c.pyapi.release_buffer(view)
        return failed
    native = c.unbox(kind, item)
    builder.store(native.value, pointer)
    return native.is_error


def _borrow(c: Any, dimensions: int) -> ir.Function:
    """A function that fills in a native array, or raises if the array is of another type."""
    builder, start = c.builder, [c.pyapi.pyobj, _POINTER]
    signature = ir.FunctionType(cgutils.bool_t, [*start, _BYTE, _WORD, _INT])
    function = cgutils.get_or_insert_function(builder.module, signature, f"borrow_{dimensions}d")
    if function.blocks:
        return function
    function.linkage, builder = "internal", ir.IRBuilder(function.append_basic_block())
    function.attributes.add("noinline")
    array, native, kind, size, in_order = function.args

    def read(pointer: Any, layout: ir.Type, place: int) -> Any:
        typed = builder.bitcast(pointer, layout.as_pointer())
        return builder.load(cgutils.gep(builder, typed, 0, place))

    dtype = read(array, _ARRAY, _DTYPE)
    for found, expected in (
        (read(array, _ARRAY, _DIMENSIONS), _INT(dimensions)),
        (read(dtype, _DESCRIPTION, _KIND), kind),
        (read(dtype, _DESCRIPTION, _SIZE), size),
        (builder.and_(read(array, _ARRAY, _FLAGS), in_order), in_order),
    ):
        with builder.if_then(builder.icmp_unsigned("!=", found, expected), likely=False):
            api = c.context.get_python_api(builder)
            api.err_set_string("PyExc_TypeError", "an array is not of the type that was compiled")
            builder.ret(cgutils.true_bit)

    def words(place: int) -> list[Any]:
        first = builder.bitcast(read(array, _ARRAY, place), _WORD.as_pointer())
        return [builder.load(cgutils.gep(builder, first, axis)) for axis in range(dimensions)]

    make = c.context.make_array(types.Array(types.uint8, dimensions, "A"))
    filled = make(c.context, builder)
    shape, strides, data = words(_SHAPE), words(_STRIDES), read(array, _ARRAY, _DATA)
    c.context.populate_array(
        filled, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None, parent=array
    )
    whole = filled._getvalue()
    builder.store(whole, builder.bitcast(native, whole.type.as_pointer()))
    builder.ret(cgutils.false_bit)
    return function


def direct(dispatcher: Any) -> Callable[..., Any]:
    """A kernel that takes structs goes straight to its code, which checks their arrays itself."""
    annotations = [p.annotation for p in inspect.signature(dispatcher.py_func).parameters.values()]
    if not _STRUCTS.intersection(annotations):
        return _plain(dispatcher)
    # The code last used, and the place, dtype and dimensions of each bare array that it takes.
    latest: list[tuple[Callable[..., Any], list[tuple[int, np.dtype[Any], int]]]] = []

    @wraps(dispatcher.py_func)
    def call(*arguments: Any) -> Any:
        for entry, arrays in latest:
            for place, dtype, dimensions in arrays:
                array = arguments[place]
                if array.dtype != dtype or array.ndim != dimensions or not array.flags.c_contiguous:
                    break
            else:
                try:
                    return entry(*arguments)
                except TypeError:
                    break
        if interpreter := STAND_IN.get():
            return interpreter.run(dispatcher.py_func, arguments)
        entry = dispatcher.compile(tuple(map(_type_of, arguments, annotations)))
        arrays = [
            (i, a.dtype, a.ndim) for i, a in enumerate(arguments) if isinstance(a, np.ndarray)
        ]
        if all(arguments[place].flags.c_contiguous for place, _, _ in arrays):
            latest[:] = [(entry, arrays)]
        return entry(*arguments)

    return call


def _plain(dispatcher: Any) -> Callable[..., Any]:
    @wraps(dispatcher, updated=())
    def call(*arguments: Any) -> Any:
        if not dispatcher.overloads and (interpreter := STAND_IN.get()):
            return interpreter.run(dispatcher.py_func, arguments)
        return dispatcher(*arguments)

    return call
