"""Handlers that are written against jaxlib's own FFI header, and JAX's features that rest on such calls."""

import ctypes
import gc
import inspect
import subprocess
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.errors import JaxRuntimeError
from jax.experimental import sparse
from jax.experimental.buffer_callback import buffer_callback
from jax.experimental.sparse.linalg import spsolve
from jax.extend.core import Primitive
from jax.interpreters import mlir
from numpy.testing import assert_allclose, assert_array_equal

SOURCE = r"""
#include "xla/ffi/api/ffi.h"
#include <cstring>
#include <sstream>
#include <stdexcept>
#include <thread>

using namespace xla::ffi;
using In = Buffer<F32>;
using Out = ResultBuffer<F32>;

static std::string journal;
extern "C" const char *read_journal() { return journal.c_str(); }
extern "C" void clear_journal() { journal.clear(); }

// Copies the memory as it lies, and notes the dimensions and whether the two are one.
static Error copyImpl(AnyBuffer x, Result<AnyBuffer> y) {
  std::memmove(y->untyped_data(), x.untyped_data(), x.size_bytes());
  std::ostringstream out;
  for (AnyBuffer array : {x, *y}) {
    out << array.element_type();
    for (int64_t size : array.dimensions())
      out << ' ' << size;
    out << ", ";
  }
  journal = out.str() + (x.untyped_data() == y->untyped_data() ? "in place" : "apart");
  return Error::Success();
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(copy, copyImpl, Ffi::Bind().Arg<AnyBuffer>().Ret<AnyBuffer>());

static Error describeImpl(In, Dictionary all, Out) {
  Dictionary outer = *all.get<Dictionary>("outer"), inner = *outer.get<Dictionary>("inner");
  std::ostringstream out;
  out << all.size() << ' ' << *all.get<bool>("flag") << ' ' << int(*all.get<int8_t>("small")) << ' '
      << *all.get<uint64_t>("large") << ' ' << *all.get<float>("outer.half") << ' '
      << *all.get<std::string_view>("text") << ' ' << *outer.get<double>("quarter") << ' '
      << outer.get<Dictionary>("empty")->size() << ' ' << *inner.get<int64_t>("deep");
  for (uint16_t size : Span<const uint16_t>(*all.get<Span<const uint16_t>>("sizes")))
    out << ' ' << size;
  for (double same : Span<const double>(*inner.get<Span<const double>>("splat")))
    out << ' ' << same;
  journal = out.str();
  return Error::Success();
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(describe, describeImpl, Ffi::Bind().Arg<In>().Attrs().Ret<In>());

static Error noteImpl(Token, std::string_view word, Result<Token>) {
  journal += word;
  return Error::Success();
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(note, noteImpl, Ffi::Bind().Arg<Token>().Attr<std::string_view>("word").Ret<Token>());

struct Counter {
  explicit Counter(float next) : next(next) {}
  ~Counter() { journal += "destroyed"; }
  static TypeId id;
  float next;
};
TypeId Counter::id = {};
static TypeInfo counterInfo = MakeTypeInfo<Counter>();
extern "C" void *counter_id() { return &Counter::id; }
extern "C" void *counter_info() { return &counterInfo; }
static ErrorOr<std::unique_ptr<Counter>> startImpl(float first) {
  if (first < 0)
    return Unexpected(Error::InvalidArgument("a count cannot be negative"));
  return std::make_unique<Counter>(first);
}
static Error countImpl(Counter *counter, float, Out y) {
  *y->typed_data() = counter->next++;
  return Error::Success();
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(start, startImpl, Ffi::BindInstantiate().Attr<float>("first"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(count, countImpl, Ffi::Bind().Ctx<State<Counter>>().Attr<float>("first").Ret<In>());

// Each element is a task, and all of them end after the handler has returned.
static Future rootImpl(ThreadPool pool, In x, Out y) {
  CountDownPromise promise(x.element_count());
  Future future(promise);
  for (size_t i = 0; i < x.element_count(); ++i)
    pool.Schedule([=]() mutable {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      y->typed_data()[i] = __builtin_sqrtf(x.typed_data()[i]);
      promise.CountDown(x.typed_data()[i] < 0 ? Error::InvalidArgument("a root is not real") : Error::Success());
    });
  return future;
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(root, rootImpl, Ffi::Bind().Ctx<ThreadPool>().Arg<In>().Ret<In>());

static Error reverseImpl(ScratchAllocator scratch, In x, Out y) {
  auto *held = static_cast<float *>(scratch.Allocate(x.size_bytes(), 4096).value());
  if (reinterpret_cast<uintptr_t>(held) % 4096 != 0)
    return Error::Internal("misaligned");
  std::reverse_copy(x.typed_data(), x.typed_data() + x.element_count(), held);
  std::copy_n(held, x.element_count(), y->typed_data());
  return Error::Success();
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(reverse, reverseImpl, Ffi::Bind().Ctx<ScratchAllocator>().Arg<In>().Ret<In>());

// Each row of the result is the number of rows that the handler saw, its device and its run.
static Error placeImpl(int32_t device, RunId run, In x, Out y) {
  for (int64_t row = 0; row < x.dimensions()[0]; ++row)
    std::copy_n(std::array<float, 3>{float(x.dimensions()[0]), float(device), float(run.run_id % 1000)}.data(), 3,
                y->typed_data() + 3 * row);
  return Error::Success();
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(place, placeImpl, Ffi::Bind().Ctx<DeviceOrdinal>().Ctx<RunId>().Arg<In>().Ret<In>());

static Error failImpl(In x, Out) {
  if (*x.typed_data() > 0)
    throw std::runtime_error("thrown on purpose");
  return Error(ErrorCode::kOutOfRange, "failed on purpose");
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(fail, failImpl, Ffi::Bind().Arg<In>().Ret<In>());

extern "C" XLA_FFI_Error *from_the_future(XLA_FFI_CallFrame *frame) {
  reinterpret_cast<XLA_FFI_Metadata_Extension *>(frame->extension_start)->metadata->api_version.major_version = 1;
  return nullptr;
}

extern "C" void legacy(void *, const void **) {}
"""

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
DENSE = np.float32([[4, 0, 1], [0, 3, 0], [2, 0, 5]])
SCALAR = jax.ShapeDtypeStruct((), np.float32)


def register(path):
    library = ctypes.CDLL(str(path))
    library.read_journal.restype = ctypes.c_char_p
    library.counter_id.restype = library.counter_info.restype = ctypes.c_void_p
    capsule = jax.ffi.pycapsule
    for name in ("copy", "describe", "note", "root", "reverse", "place", "fail"):
        jax.ffi.register_ffi_target(name, capsule(getattr(library, name)))
    counter = {"type_id": capsule(library.counter_id()), "type_info": capsule(library.counter_info())}
    jax.ffi.register_ffi_type("counter", counter)
    jax.ffi.register_ffi_target("count", {"instantiate": capsule(library.start), "execute": capsule(library.count)})
    return library


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("ffi") / "handlers.so"
    command = ["clang++-22", "-std=c++17", "-shared", "-fPIC", "-isystem", jax.ffi.include_dir(), "-xc++", "-"]
    subprocess.run([*command, "-o", path], input=SOURCE, text=True, check=True)
    return path


@pytest.fixture(scope="module")
def library(path):
    jax.devices()
    return register(path)


@pytest.fixture
def journal(library):
    gc.collect()
    library.clear_journal()
    return lambda: library.read_journal().decode()


def call(target, x, **options):
    return jax.ffi.ffi_call(target, jax.ShapeDtypeStruct(x.shape, x.dtype), **options)(x)


def assert_still_works():
    assert_array_equal(call("reverse", np.float32([1, 2, 3])), [3, 2, 1])


@pytest.mark.parametrize(
    ("dtype", "name"),
    [("bool", "PRED"), ("uint16", "U16"), ("bfloat16", "BF16"), ("complex64", "C64"), ("float8_e4m3fn", "F8E4M3FN")],
)
def test_types(journal, dtype, name):
    x = X.astype(jnp.dtype(dtype))
    assert_array_equal(call("copy", x), x)
    assert journal() == f"{name} 2 3 4, {name} 2 3 4, apart"


def test_packed_types_are_refused(library):
    with pytest.raises(JaxRuntimeError, match=r"'copy': elements of less than 8 bits .* i4\[2\]"):
        call("copy", np.zeros(2, jnp.int4))


def test_layouts(journal):
    y = call("copy", X, input_layouts=[(1, 2, 0)], output_layouts=(2, 0, 1))
    assert_array_equal(y, X.transpose(1, 2, 0).reshape(4, 2, 3).transpose(1, 2, 0))
    assert journal() == "F32 2 3 4, F32 2 3 4, apart"


def test_alias_is_in_place_and_spares_an_operand_that_is_still_needed(journal):
    assert_array_equal(call("copy", X, input_output_aliases={0: 0}), X)
    assert journal().endswith("in place")
    both = jax.jit(lambda x: (x + 1) * call("reverse", x + 1, input_output_aliases={0: 0}))
    assert_array_equal(both(X), (np.float64(X) + 1) * (np.float64(X) + 1)[::-1, ::-1, ::-1])


def test_attributes(journal):
    inner = {"deep": 7, "splat": np.full(3, 1.5)}
    attributes = {
        "flag": True,
        "small": np.int8(-3),
        "large": np.uint64(2**62 + 1),
        "text": "words",
        "sizes": np.uint16([1, 65535]),
        "outer": {"quarter": 0.25, "empty": {}, "inner": inner},
        "outer.half": np.float32(0.5),
    }
    # The primitive hides the attributes from JAX, which cannot hash nested dictionaries.
    describe, rule = Primitive("describe"), jax.ffi.ffi_lowering("describe")
    describe.def_abstract_eval(lambda x: x)
    mlir.register_lowering(describe, lambda ctx, x: rule(ctx, x, **attributes))
    jax.jit(describe.bind)(X).block_until_ready()
    assert journal() == f"7 1 -3 {2**62 + 1} 0.5 words 0.25 0 7 1 65535 1.5 1.5 1.5"
    with pytest.raises(JaxRuntimeError, match='expected "narrow" to be a string, a number or an array'):
        jax.ffi.ffi_call("describe", SCALAR)(narrow=np.float16(1))


def test_tokens_keep_the_order(journal):
    note = jax.ffi.ffi_call("note", jax.typeof(lax.create_token()))

    @jax.jit
    def speak(x):
        token = note(lax.create_token(), word="a")
        return note(note(token, word="b"), word="c"), x + 1

    speak(1)[1].block_until_ready()
    assert journal() == "abc"


def test_each_site_has_a_state_that_ends_with_the_executable(journal):
    count = jax.ffi.ffi_call("count", SCALAR, has_side_effect=True)
    step = jax.jit(lambda: jnp.stack([count(first=np.float32(10)), count(first=np.float32(20))]))
    assert_array_equal([step() for _ in range(3)], [[10, 20], [11, 21], [12, 22]])
    assert journal() == ""
    del step
    jax.clear_caches()
    # The stream lets go of a run just after its results are ready.
    deadline = time.monotonic() + 30
    while journal() != "destroyed" * 2 and time.monotonic() < deadline:
        gc.collect()
    assert journal() == "destroyed" * 2
    with pytest.raises(JaxRuntimeError, match="'count': a count cannot be negative"):
        count(first=np.float32(-1))


def test_tasks_and_futures(library):
    assert_allclose(call("root", X), np.sqrt(np.float64(X)), rtol=2**-23)
    with pytest.raises(JaxRuntimeError, match="'root': a root is not real"):
        call("root", X - 5).block_until_ready()
    assert_still_works()


@pytest.mark.parametrize("method", ["sequential", "broadcast_all"])
def test_vmap(library, method):
    expected = X[:, ::-1, ::-1] if method == "sequential" else X[::-1, ::-1, ::-1]
    assert_array_equal(jax.vmap(lambda x: call("reverse", x, vmap_method=method))(X), expected)


def calls_at_a_known_line(target, x):
    return jax.ffi.ffi_call(target, jax.typeof(x))(x)


@pytest.mark.parametrize(
    ("target", "x", "message"),
    [
        ("fail", np.float32(0), "OUT_OF_RANGE: .* failed on purpose"),
        ("fail", np.float32(1), "thrown on purpose"),
        ("fail", np.int32(1), "Wrong buffer dtype"),
        ("nobodys", np.float32(1), "no such function is registered"),
        ("from_the_future", np.float32(1), r"expected a handler for XLA's FFI of version 0\.1 to 0\.\d+, .* for 1\."),
        ("legacy", np.float32(1), "api_version=0"),
    ],
)
def test_failures_name_the_target_and_its_line(library, target, x, message):
    jax.ffi.register_ffi_target("from_the_future", jax.ffi.pycapsule(library.from_the_future))
    jax.ffi.register_ffi_target("legacy", jax.ffi.pycapsule(library.legacy), api_version=0)
    with pytest.raises(JaxRuntimeError, match=message) as error:
        jax.jit(calls_at_a_known_line, static_argnums=0)(target, x).block_until_ready()
    assert f"test_ffi.py:{inspect.getsourcelines(calls_at_a_known_line)[1] + 1}:" in str(error.value)
    assert f"'{target}'" in str(error.value)
    assert_still_works()


def test_a_call_that_is_not_reached_is_not_made(library):
    assert jax.jit(lambda x: lax.cond(x > 5, lambda: call("fail", x), lambda: x))(np.float32(0)) == 0
    loop = jax.jit(lambda trips, x: lax.fori_loop(0, trips, lambda _, y: y + call("fail", x), x))
    assert loop(0, np.float32(0)) == 0


def test_a_name_keeps_its_first_handler(library):
    with pytest.raises(RuntimeError, match="'reverse' is already registered"):
        jax.ffi.register_ffi_target("reverse", jax.ffi.pycapsule(library.root))
    assert_still_works()


def test_exports_with_symbolic_shapes(library):
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("a, b"), np.float32)
    function = jax.jit(lambda x: call("copy", x, input_layouts=[(1, 0)]))
    checks = [jax.export.DisabledSafetyCheck.custom_call("copy")]
    assert_array_equal(jax.export.export(function, disabled_checks=checks)(shape).call(X[0]), X[0].T.reshape(3, 4))


PREAMBLE = f"""
import sys
sys.path.append({str(Path(__file__).parent)!r})
from test_ffi import *
"""

ON_EACH_PLATFORM = """
for device in (jax.devices("treadle")[0], jax.devices("cpu")[0]):
    with jax.default_device(device):
        y = jax.ffi.ffi_call("count", SCALAR)(first=np.float32(4))
        print(y.device == device, y, call("root", np.float32([4, 1])))
"""


@pytest.mark.parametrize(("platforms", "first"), [("treadle", ""), ("treadle,cpu", ""), (None, "jax.devices()")])
def test_handlers_reach_each_runtime(python, path, platforms, first):
    result = python(f"{PREAMBLE}\n{first}\nregister({str(path)!r})\n{ON_EACH_PLATFORM}", JAX_PLATFORMS=platforms)
    second = 5.0 if platforms == "treadle" else 4.0
    assert (result.stdout, result.stderr) == (f"True 4.0 [2. 1.]\nTrue {second} [2. 1.]\n", "")


FORKED = """
import os
root = jax.jit(lambda x: call("root", x))
assert root(np.float32([4])) == 2
if os.fork() == 0:
    os._exit(int(np.asarray(root(np.float32([9])))[0]))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_tasks_run_in_a_child_of_fork(python, path):
    result = python(f"{PREAMBLE}\nregister({str(path)!r})\n{FORKED}")
    assert result.stdout == "3\n", result.stderr


SHARDED = """
mesh, rows = jax.make_mesh((2,), ("i",), (jax.sharding.AxisType.Auto,)), jax.P("i")
x = jax.device_put(np.zeros((4, 3), np.float32), jax.NamedSharding(mesh, rows))
place = lambda x: call("place", x)
assert_array_equal(jax.jit(place)(x)[:, 0], [4] * 4)

mapped = jax.jit(jax.shard_map(place, mesh=mesh, in_specs=rows, out_specs=rows, check_vma=False))
first, second = np.asarray(mapped(x)), np.asarray(mapped(x))
assert_array_equal(first[:, :2], [[2, 0], [2, 0], [2, 1], [2, 1]])
assert first[0, 2] == first[3, 2] != second[0, 2]

def lower(ctx, x):
    marks = {"mhlo.frontend_attributes": mlir.ir_attribute({"num_batch_dims": "1"})}
    return jax.ffi.ffi_lowering("place", extra_attributes=marks)(ctx, x)

batched = Primitive("batched")
batched.def_abstract_eval(lambda x: x)
mlir.register_lowering(batched, lower)
jax.ffi.register_ffi_target_as_batch_partitionable("place")
assert_array_equal(jax.jit(batched.bind)(x)[:, :2], first[:, :2])
"""


def test_a_call_is_replicated_unless_it_is_mapped_or_batched(python, path):
    result = python(f"{PREAMBLE}\nregister({str(path)!r})\n{SHARDED}", TREADLE_CPU_DEVICES="2")
    assert (result.returncode, result.stderr) == (0, "")


def test_sparse_handlers_of_jaxlib():
    matrix = sparse.BCSR.fromdense(DENSE)
    product = jax.jit(lambda matrix: matrix @ X[0])
    assert "custom_call @cpu_csr_sparse_dense_ffi" in product.lower(matrix).as_text()
    assert_array_equal(product(matrix), np.float64(DENSE) @ X[0])


def test_spsolve():
    matrix, b = sparse.BCSR.fromdense(DENSE), np.float32([1, 2, 3])
    solution = spsolve(matrix.data, matrix.indices, matrix.indptr, b)
    assert_allclose(solution, np.linalg.solve(np.float64(DENSE), b), rtol=1e-6)


OWN_PRIMITIVE = """
def lower(ctx, x):
    assert ctx.module_context.platforms == ("cpu",)
    return jax.ffi.ffi_lowering("reverse")(ctx, x)

reverse = Primitive("reverse")
reverse.def_abstract_eval(lambda x: x)
mlir.register_lowering(reverse, lower, platform="cpu")
assert jax.default_backend() == "treadle"
assert_array_equal(jax.jit(reverse.bind)(X), X[::-1, ::-1, ::-1])
test_spsolve()
test_buffer_callback_may_compute_with_jax_beside_other_callbacks()
"""


def test_what_is_written_for_cpu_works_beside_xla(python, path):
    result = python(f"{PREAMBLE}\nregister({str(path)!r})\n{OWN_PRIMITIVE}", JAX_PLATFORMS="treadle,cpu")
    assert (result.returncode, result.stderr) == (0, "")


def test_buffer_callback_may_compute_with_jax_beside_other_callbacks():
    def double(context, out, x):
        assert (context.device_ordinal, x.writeable, out.writeable) == (0, False, True)
        np.asarray(out)[...] = jnp.asarray(np.asarray(x)) * 2

    def both(x):
        return jax.pure_callback(np.negative, jax.typeof(x), buffer_callback(double, jax.typeof(x))(x))

    assert_array_equal(jax.jit(both)(X), -2 * np.float64(X))


def test_buffer_callback_outlives_its_function():
    def fill(_, out, x):
        np.asarray(out)[...] = 7

    slow = jax.jit(lambda: lax.fori_loop(0, 10**8, lambda _, x: x * 0.5 + 1, 0.0))()
    pending = jax.jit(buffer_callback(fill, SCALAR))(slow)
    jax.clear_caches()
    gc.collect()
    assert pending == 7


def test_exception_in_a_buffer_callback():
    with pytest.raises(JaxRuntimeError, match="ZeroDivisionError"):
        buffer_callback(lambda *_: 1 / 0, SCALAR)().block_until_ready()
    assert buffer_callback(lambda _, out: np.asarray(out).fill(3), SCALAR)() == 3
    jax.effects_barrier()
