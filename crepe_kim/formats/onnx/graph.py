"""Writing an ONNX graph as array code. Inside `building`, `op.Name(...)` adds that operator."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSETS = {"": 18, "ai.onnx.ml": 2}
END = 2**63 - 1  # of a slice
DTYPES = {"i": np.int64, "f": np.float32, "b": np.bool_, "U": object}  # for Python's own values


def _operator(name: str) -> Callable[..., "Tensor"]:
    return lambda *operands: getattr(op, name)(*operands)


@dataclass(frozen=True)
class Tensor:
    """A value in the graph. Operators and indexing along the first axis work as NumPy's do."""

    name: str

    __add__ = _operator("Add")
    __sub__ = _operator("Sub")
    __mul__ = _operator("Mul")
    __truediv__ = _operator("Div")
    __floordiv__ = _operator("Div")  # of whole numbers that are not negative
    __mod__ = _operator("Mod")
    __lt__ = _operator("Less")
    __le__ = _operator("LessOrEqual")
    __gt__ = _operator("Greater")
    __ge__ = _operator("GreaterOrEqual")
    __and__ = _operator("And")
    __or__ = _operator("Or")
    __invert__ = _operator("Not")
    __matmul__ = _operator("MatMul")
    equals = _operator("Equal")

    def __getitem__(self, index: Any) -> "Tensor":
        if not isinstance(index, slice):
            return op.Gather(self, index)
        start = 0 if index.start is None else index.start
        stop = END if index.stop is None else index.stop
        return op.Slice(self, vector(start), vector(stop))

    def __bool__(self) -> bool:
        raise TypeError("A tensor has no value until the graph runs; use when().")

    def astype(self, dtype: type) -> "Tensor":
        """Return the values as this NumPy `dtype`."""
        return op.Cast(self, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


@dataclass
class Scope:
    """The nodes of a graph, or of the body of an `If` or a `Loop` in it."""

    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: dict[tuple, TensorProto] = field(default_factory=dict)  # of the whole model
    results: dict[tuple, list[Tensor]] = field(default_factory=dict)  # so nothing is done twice
    numbers: Iterator[int] = field(default_factory=itertools.count)
    step: str = ""  # with which the names of new nodes begin

    def new_name(self, what: str) -> str:
        """Return a name that nothing else in the model has."""
        return f"{self.step}{what}_{next(self.numbers)}"


_scope: ContextVar[Scope] = ContextVar("scope")


@contextmanager
def building(scope: Scope) -> Iterator[Scope]:
    """Add the block's nodes to this `scope`."""
    token = _scope.set(scope)
    try:
        yield scope
    finally:
        _scope.reset(token)


@contextmanager
def named(step: str) -> Iterator[None]:
    """Name the block's nodes after a `step`, as viewers, profiles and errors show them."""
    scope = _scope.get()
    with building(replace(scope, step=f"{scope.step}{step}/")):
        yield


def constant(value: Any) -> Tensor:
    """Return an array, a list or a number as a tensor. Equal ones are stored once."""
    if isinstance(value, Tensor):
        return value
    array = np.asarray(value)
    if not isinstance(value, np.ndarray | np.generic):
        array = array.astype(DTYPES[array.dtype.kind])
    scope = _scope.get()
    key = array.dtype, array.shape, array.tobytes()
    if array.dtype == object:
        key = array.dtype, array.shape, repr(array.tolist()).encode()
    if key not in scope.constants:
        scope.constants[key] = numpy_helper.from_array(array, scope.new_name("constant"))
    return Tensor(scope.constants[key].name)


def vector(*numbers: Tensor | int) -> Tensor:
    """Return some `numbers` as one vector, such as a shape."""
    if not any(isinstance(number, Tensor) for number in numbers):
        return constant(numbers)
    pieces = [op.Reshape(x, [1]) if isinstance(x, Tensor) else constant([x]) for x in numbers]
    return op.Concat(*pieces, axis=0) if len(pieces) > 1 else pieces[0]


def add_node(kind: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
    """Add an operator of this `kind`. Return its output, or a list if it has more `outputs`."""
    scope = _scope.get()
    names = ["" if value is None else constant(value).name for value in inputs]
    is_plain = all(isinstance(value, int | str) for value in attributes.values())
    key = kind, outputs, *names, *(attributes.items() if is_plain else [next(scope.numbers)])
    if key not in scope.results:
        results = [scope.new_name(kind) for _ in range(outputs)]
        scope.nodes.append(helper.make_node(kind, names, results, results[0], **attributes))
        scope.results[key] = [Tensor(name) for name in results]
    return scope.results[key][0] if outputs == 1 else scope.results[key]


class _Operators:
    def __getattr__(self, kind: str) -> Callable[..., Any]:
        return partial(add_node, kind)


op = _Operators()


def _body(make: Callable[..., Sequence[Any]], inputs: list[onnx.ValueInfoProto]) -> onnx.GraphProto:
    """Return the graph of what `make` makes of some `inputs`. It can use any earlier tensor."""
    outer = _scope.get()
    with building(replace(outer, nodes=[], results=dict(outer.results))) as scope:
        outputs = []
        for result in make(*(Tensor(entry.name) for entry in inputs)):
            name = scope.new_name("result")
            scope.nodes.append(helper.make_node("Identity", [constant(result).name], [name]))
            outputs.append(onnx.ValueInfoProto(name=name))
    nodes, _ = _needed(scope.nodes, outputs)
    return helper.make_graph(nodes, outer.new_name("body"), inputs, outputs)


def finished(
    scope: Scope, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]
) -> onnx.GraphProto:
    """Return the graph of a whole model's `scope`, without what its `outputs` do not need."""
    nodes, names = _needed(scope.nodes, outputs)
    constants = [tensor for tensor in scope.constants.values() if tensor.name in names]
    return helper.make_graph(nodes, "main", inputs, outputs, constants)


def _needed(
    nodes: Sequence[onnx.NodeProto], outputs: Sequence[onnx.ValueInfoProto]
) -> tuple[list[onnx.NodeProto], set[str]]:
    """Return the `nodes` that the `outputs` depend on, and the names of all that those read."""
    needed = []
    names = {output.name for output in outputs}
    for node in reversed(nodes):
        if names.intersection(node.output):
            needed.append(node)
            names.update(node.input)
            for attribute in node.attribute:
                names |= _needed(attribute.g.node, attribute.g.output)[1]  # of a body, if it is one
    return needed[::-1], names


def when(condition: Tensor, then: Callable[[], Tensor], otherwise: Tensor) -> Tensor:
    """Return what `then` makes, which is run only if the `condition` holds, or else `otherwise`."""
    then_branch = _body(lambda: [then()], [])
    else_branch = _body(lambda: [otherwise], [])
    return op.If(condition, then_branch=then_branch, else_branch=else_branch)


def _loop(step: Callable[..., Sequence[Any]], most: Any, start: Sequence[Any]) -> list[Tensor]:
    scope = _scope.get()
    inputs = [
        helper.make_tensor_value_info(scope.new_name("round"), TensorProto.INT64, []),
        helper.make_tensor_value_info(scope.new_name("goes_on"), TensorProto.BOOL, []),
        *(onnx.ValueInfoProto(name=scope.new_name("carried")) for _ in start),
    ]
    body = _body(lambda number, _, *values: step(number, *values), inputs)
    results = op.Loop(most, True, *start, body=body, outputs=len(body.output) - 1)
    return results if isinstance(results, list) else [results]


def repeat(
    step: Callable[..., Sequence[Tensor]], *start: Any, most: int | None = None
) -> list[Tensor]:
    """Return the `start` values after at `most` so many rounds of a `step`.

    The step takes the values, and returns whether to go on and then the new values.
    """
    return _loop(lambda _, *values: step(*values), most, start)


def for_each(count: Tensor, make: Callable[[Tensor], Tensor]) -> Tensor:
    """Stack what `make` makes of each number below `count`, which must be at least 1."""
    (stacked,) = _loop(lambda number: [True, make(number)], count, [])
    return stacked


def checked(values: Tensor, is_wrong: Tensor, message: str) -> Tensor:
    """Return the whole numbers `values`, or fail with a `message` if anything `is_wrong`.

    ONNX has no assertion. An index out of range is an error though, which names its node.
    """
    with named(message):
        zero = op.Gather([0], is_wrong.astype(np.int64))
    return values + zero


def inline(graph: onnx.GraphProto, argument: Tensor) -> Tensor:
    """Apply another `graph`, of one input and one output, to an `argument`."""
    scope = _scope.get()
    graph = onnx.compose.add_prefix_graph(graph, scope.new_name("inlined") + "/")
    scope.constants |= {(tensor.name,): tensor for tensor in graph.initializer}
    scope.nodes.append(helper.make_node("Identity", [argument.name], [graph.input[0].name]))
    scope.nodes.extend(graph.node)
    return Tensor(graph.output[0].name)
