"""Finds a compiled program on disk by its source and its arguments, without tracing it.

JAX's own cache is keyed by the traced program, and tracing takes longer than most auctions. The key
here covers all that can shape a trace, provided that only mtica's unchanged code is running. That
is so in its commands, and not in a user's script, so only the commands turn this on. They do so
before they know whether they need JAX, which is why it is imported late.
"""

import contextlib
import hashlib
import math
import os
import pickle
import re
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from mtica import IMPORTED_AT
from mtica.cache import ProgramStore, programs_dir

Options = dict[str, Any]

_PACKAGE = Path(__file__).parent
_LIBRARIES = "jax", "jaxlib", "flax", "optax", "chex", "numpy", "scipy"
_SHORT_CODE = "xla_cpu_disable_loop_unrolling,xla_cpu_optimize_for_size,-disable-lsr"
_loaded: dict["Signature", Any] = {}
_wanted = ContextVar("stored programs", default=False)
are_stored = _wanted.get


class Signature(NamedTuple):
    """One call of a function.

    Attributes:
        static: The static arguments, each after its place.
        tree: Of the other arguments, whose leaves have the `types`.
        x64: Whether JAX computes in 64 bits.
    """

    function: Callable[..., Any]
    static: tuple[tuple[int, Any], ...]
    tree: Any
    types: tuple[Any, ...]
    x64: bool


@contextlib.contextmanager
def stored(wanted: bool = True) -> Iterator[None]:
    """Within this, `compiled` functions are looked up on disk before they are traced."""
    token = _wanted.set(wanted)
    try:
        yield
    finally:
        _wanted.reset(token)


def prefer_short_code() -> None:
    """Has a command compile in half the time, to code that runs half as fast.

    XLA takes these options only for a whole process, before it starts. It aborts on a flag that it
    lacks, so a version that was not tried does without.
    """
    if are_stored() and "jax" not in sys.modules and version("jaxlib").startswith("0.10."):
        os.environ.setdefault("XLA_FLAGS", f"--xla_backend_extra_options={_SHORT_CODE}")


def forget() -> None:
    """Drops the programs that this process has loaded."""
    _loaded.clear()


def find(signature: Signature, arguments: tuple[Any, ...], options: Callable[[], Options]) -> Any:
    """The program from memory, or from disk, or else compiled and stored.

    None where it cannot be told safely from every other.
    """
    with contextlib.suppress(KeyError):
        return _loaded[signature]
    return _loaded.setdefault(signature, _fetch(signature, arguments, options))


@cache
def version(library: str) -> str:
    from importlib import metadata

    return metadata.version(library)


def _fetch(signature: Signature, arguments: tuple[Any, ...], options: Callable[[], Options]) -> Any:
    """A call's entry names that of its code, so an edit recompiles only what it changes."""
    import jax

    function, *call = signature
    description, store = repr((function.__module__, call)), ProgramStore(programs_dir())
    # An object that shows only its address, or an array's rounded entries, could be another one.
    vague = re.search(r" at 0x|[Aa]rray\(\[|\.\.\.", description)
    if vague or not (jax.config.values["jax_enable_compilation_cache"] and _processor()):
        return None
    call_key = _key(function.__name__, description, _source())
    if entry := store.get(call_key):
        code_key, results = pickle.loads(entry)
        if code := store.get(code_key):
            return _load(code, signature.tree, results)

    def stored_program(*arguments: Any) -> Any:
        return function(*arguments)

    static = tuple(place for place, _ in signature.static)
    lowered = jax.jit(stored_program, static_argnums=static, keep_unused=True).lower(*arguments)
    types = signature.types, jax.tree.leaves(lowered.out_info)
    code_key = _key("code", lowered.as_text(), types, options())
    # After an edit, the code in memory may not be that of the key.
    if all(path.stat().st_mtime < IMPORTED_AT for path in _sources()):
        store.put(call_key, pickle.dumps((code_key, lowered.out_tree)))
    if code := store.get(code_key):
        return _load(code, signature.tree, lowered.out_tree)
    program, code = _compile(lowered, options())
    store.put(code_key, code)
    return program


def _key(name: str, *contents: Any) -> str:
    import jax

    settings = sorted(jax.config.values.items()), os.environ.get("XLA_FLAGS")
    text = repr((contents, settings, sys.version, [*map(version, _LIBRARIES)], _processor()))
    return f"{name}-{hashlib.sha256(text.encode()).hexdigest()}"


def _compile(lowered: Any, options: Options) -> tuple[Any, bytes]:
    """It stays out of JAX's own cache: XLA cannot serialise a program that it has loaded."""
    import jax
    from jax.experimental.serialize_executable import serialize

    threshold = "jax_persistent_cache_min_compile_time_secs"
    before = jax.config.values[threshold]
    jax.config.update(threshold, math.inf)
    try:
        program = lowered.compile(options)
    finally:
        jax.config.update(threshold, before)
    return program, zlib.compress(serialize(program)[0], 1)


def _load(packed: bytes, arguments: Any, results: Any) -> Any:
    import jax
    from jax.experimental.serialize_executable import deserialize_and_load

    started, code = time.time(), zlib.decompress(packed)
    if b"lapack" in code:
        # JAX links LAPACK only when it lowers a call to it.
        jax.jit(jax.lax.linalg.cholesky).lower(jax.ShapeDtypeStruct((2, 2), "float32"))
    program = deserialize_and_load(code, arguments, results, execution_devices=jax.devices()[:1])
    jax.monitoring.record_event_time_span("/jax/core/compile/stored", started, time.time())
    return program


@cache
def _source() -> str:
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in _sources())).hexdigest()


@cache
def _processor() -> int | None:
    """The fingerprint that JAX's own cache uses. None on an accelerator, or if JAX hides it."""
    import jax
    from jaxlib import xla_client

    topology = getattr(xla_client, "get_topology_for_devices", None)
    on_cpu = jax.default_backend() == "cpu"
    return topology(jax.devices()[:1]).fingerprint() if topology and on_cpu else None


def _sources() -> list[Path]:
    return sorted(path for path in _PACKAGE.rglob("*.py") if path.is_file())
