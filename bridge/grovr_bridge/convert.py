"""Python values to R objects and back, with one copy each way. R must be running and held."""

import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rpy2 import rinterface
from rpy2.rinterface_lib import openrlib

from grovr_bridge.handle import Handle
from grovr_bridge.session import r_path

NA_INTEGER = np.iinfo(np.int32).min
STORAGE = {
    rinterface.RTYPES.REALSXP: (openrlib.rlib.REAL, np.float64),
    rinterface.RTYPES.INTSXP: (openrlib.rlib.INTEGER, np.int32),
    rinterface.RTYPES.LGLSXP: (openrlib.rlib.LOGICAL, np.int32),
    rinterface.RTYPES.RAWSXP: (openrlib.rlib.RAW, np.uint8),
}


def _view(vector: Any) -> NDArray[Any]:
    """R's own memory, valid only while `vector` is referenced."""
    pointer, dtype = STORAGE[vector.typeof]
    size = len(vector) * np.dtype(dtype).itemsize
    return np.frombuffer(openrlib.ffi.buffer(pointer(vector.__sexp__._cdata), size), dtype)


def _filled(mode: str, values: NDArray[Any]) -> Any:
    vector = rinterface.baseenv["vector"](mode, float(values.size))
    _view(vector).reshape(values.shape, order="F")[...] = values
    if values.ndim > 1:
        vector.do_slot_assign("dim", rinterface.IntSexpVector(values.shape))
    return vector


def to_r(value: object) -> Any:
    """Numbers become doubles, mappings named lists, and sequences lists unless all are text."""
    match value:
        case None:
            return rinterface.NULL
        case Handle():
            return value.sexp
        case rinterface.Sexp():
            return value
        case str():
            return rinterface.StrSexpVector([value])
        case bytes():
            return _filled("raw", np.frombuffer(value, np.uint8))
        case os.PathLike():
            return r_path(value)
        case Mapping():
            named = rinterface.ListSexpVector([to_r(item) for item in value.values()])
            named.do_slot_assign("names", rinterface.StrSexpVector(list(value)))
            return named
        case list() | tuple():
            if value and all(isinstance(item, str) for item in value):
                return rinterface.StrSexpVector(value)
            return rinterface.ListSexpVector([to_r(item) for item in value])
        case np.ma.MaskedArray():
            return to_r(np.ma.filled(value.astype(np.float64), math.nan))
        case bool() | int() | float() | np.generic() | np.ndarray():
            array = np.asarray(value)
            if array.dtype.kind in "biuf":
                return _filled("logical" if array.dtype.kind == "b" else "double", array)
    raise TypeError(f"R takes arrays of numbers, text, lists and mappings; got {value!r:.80}.")


def from_r(value: Any) -> Any:
    """Vectors become arrays (NA is NaN), text a list, and lists a dict when they have names."""
    kinds = rinterface.RTYPES
    match value.typeof:
        case kinds.NILSXP:
            return None
        case kinds.RAWSXP:
            return _view(value).tobytes()
        case kinds.STRSXP:
            return [None if item is rinterface.NA_Character else item for item in value]
        case kinds.VECSXP:
            items = [from_r(item) for item in rinterface.ListSexpVector(value)]
            names = _attribute(value, "names")
            return items if names is None else dict(zip(names, items, strict=True))
        case kinds.REALSXP | kinds.INTSXP | kinds.LGLSXP:
            return _array(value).reshape(_attribute(value, "dim") or -1, order="F")
    return Handle(value)


def _array(vector: Any) -> NDArray[Any]:
    view = _view(vector)
    if view.dtype == np.float64:
        return view.copy()
    if (missing := view == NA_INTEGER).any():
        return np.where(missing, math.nan, view)
    return view.astype(bool if vector.typeof == rinterface.RTYPES.LGLSXP else np.int64)


def _attribute(value: Any, name: str) -> list[Any] | None:
    try:
        return list(value.do_slot(name))
    except LookupError:
        return None
