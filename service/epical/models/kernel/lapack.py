"""Three of LAPACK's routines, called so that other threads run meanwhile.

scipy's Python wrappers hold the interpreter's lock, and a large fit stopped the stream for 0.2 s. ctypes lets
go of it. Matrices are in Fortran's order, and only their lower triangle counts.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.linalg import cython_lapack

from epical.arrays import Singles


def cholesky(matrix: Singles) -> Singles:
    """It may overwrite `matrix`, and leaves the upper triangle as it was."""
    factor = np.asfortranarray(matrix, np.float32)
    _call("spotrf", b"L", len(factor), factor, len(factor))
    return factor


def cholesky_solve(factor: Singles, targets: Singles) -> Singles:
    solution = np.array(targets, np.float32, order="F")
    _call("spotrs", b"L", *solution.shape, factor, len(factor), solution, len(solution))
    return solution


def triangular_inverse(factor: Singles) -> Singles:
    inverse = np.asfortranarray(np.triu(factor.T).T)
    _call("strtri", b"L", b"N", len(inverse), inverse, len(inverse))
    return inverse


def _call(name: str, *arguments: bytes | int | Singles) -> None:
    """Fortran takes everything by address, and reports in a last argument."""
    failure = ctypes.c_int()
    _routine(name, len(arguments) + 1)(*map(_address, arguments), ctypes.byref(failure))
    if failure.value:
        raise np.linalg.LinAlgError(f"the kernel matrix is not positive definite ({name}: {failure.value})")


def _address(argument: bytes | int | Singles) -> object:
    if isinstance(argument, np.ndarray):
        assert argument.flags.f_contiguous
        assert argument.dtype == np.float32
        return argument.ctypes.data
    return ctypes.byref(ctypes.c_int(argument)) if isinstance(argument, int) else argument


@cache
def _routine(name: str, arguments: int) -> Callable[..., None]:
    """scipy publishes each routine's address for Cython, in a capsule that is named by its signature."""
    capsule, api, pointer = cython_lapack.__pyx_capi__[name], ctypes.pythonapi, ctypes.c_void_p
    signature = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))(capsule)
    get_address = ctypes.PYFUNCTYPE(pointer, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", api))
    return ctypes.CFUNCTYPE(None, *[pointer] * arguments)(get_address(capsule, signature))
