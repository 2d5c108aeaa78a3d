"""Compiling a kernel and all that it calls as one program.

Left to itself, numba optimises each function and makes machine code for it, together with a copy of
everything below it, so a function ten calls deep is compiled ten times. Here a callee is only
translated to LLVM's IR. Each kernel links what it reaches, and is optimised once.
"""

import gc
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from llvmlite import binding, ir
from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable

Function = TypeVar("Function", bound=Callable[..., Any])


def _defined(module: ir.Module) -> ir.Function:
    return next(function for function in module.functions if function.blocks)


class _Unit(JITCodeLibrary):  # type: ignore[misc]
    """A callee's IR, and the libraries that it calls."""

    def __init__(self, name: str, is_inlined: bool) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)
        self.is_inlined, self.callees = is_inlined, list[Any]()

    def add_linking_library(self, library: Any) -> None:
        self.callees.append(library)

    def add_ir_module(self, module: ir.Module) -> None:
        function = _defined(module)
        if self.is_inlined:
            function.attributes.add("alwaysinline")
        self.symbol, self.module = function.name, binding.parse_assembly(str(module))


class _Program(JITCodeLibrary):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(cpu_target.target_context.codegen(), "kernel")
        self.enable_object_caching()
        self.units: list[_Unit] = []

    def add_ir_module(self, module: ir.Module) -> None:
        if kernel := next(self.get_defined_functions(), None):
            kernel.module.link_in(binding.parse_assembly(str(module)))
        else:  # Its structs never change only because the wrapper that fills them is kept apart.
            _defined(module).attributes.add("noinline")
            super().add_ir_module(module)

    def add_linking_library(self, library: Any) -> None:
        if not isinstance(library, _Unit):
            super().add_linking_library(library)
        elif library not in self.units:
            self.units.append(library)
            for callee in library.callees:
                self.add_linking_library(callee)

    def finalize(self) -> None:
        program = next(self.get_defined_functions()).module
        for unit in self.units:
            program.link_in(unit.module, preserve=True)
        for unit in self.units:  # LLVM may then drop its unused arguments, or the function.
            program.get_function(unit.symbol).linkage = "internal"
        super().finalize()


class Pipeline(compiler.Compiler):  # type: ignore[misc]
    """numba's own, for a kernel."""

    def __init__(self, typing: Any, target: Any, _library: Any, *rest: Any) -> None:
        super().__init__(typing, target, _Program(), *rest)

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """The compiler keeps nearly all that it makes, so collections would find nothing."""
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_enabled:
                gc.enable()


class _Flags(compiler.Flags):  # type: ignore[misc]
    """numba's caches compare their keys' flags option by option, a tenth of all its work."""

    __hash__, __eq__ = object.__hash__, object.__eq__

    def copy(self) -> "_Flags":
        return self


@cache
def _flags(allocates: bool, is_loose: bool) -> _Flags:
    flags = _Flags()
    flags.nrt, flags.error_model = allocates, "numpy"
    flags.fastmath = {"reassoc", "contract", "nsz"} if is_loose else False
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    return flags


def make_callable(
    function: Function, *, allocates: bool = False, is_inlined: bool = False, is_loose: bool = False
) -> Function:
    """Let kernels call a function, with arguments by position."""

    @cache
    def translated(*arguments: types.Type) -> Any:
        flags, unit = _flags(allocates, is_loose), _Unit(function.__name__, is_inlined)
        contexts = cpu_target.typing_context, cpu_target.target_context
        return compiler.compile_extra(*contexts, function, arguments, None, flags, {}, unit)

    def typer(*arguments: types.Type) -> Any:
        return translated(*map(types.unliteral, arguments)).signature

    typer.pysig = inspect.signature(function)  # type: ignore[attr-defined]
    type_callable(function)(lambda _context: typer)

    @lower_builtin(function, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        callee = translated(*signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

    return function
