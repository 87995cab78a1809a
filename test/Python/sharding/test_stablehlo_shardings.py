"""Shardy's and XLA's annotations, and StableHLO's collectives, as text."""

import subprocess

import numpy as np
import pytest

import treadle

X = np.arange(16, dtype=np.float32).reshape(8, 2)
TYPE = "tensor<8x2xf32>"
ADD = """({^bb0(%a: tensor<f32>, %b: tensor<f32>):
%s = stablehlo.add %a, %b : tensor<f32>
stablehlo.return %s : tensor<f32>})"""
CHANNEL = "channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>"
HALVES = "replica_groups = dense<[[0, 1], [3, 2]]> : tensor<2x2xi64>"


@pytest.fixture(scope="module")
def client():
    return treadle.Client(cpu_devices=4)


def program(body, attributes="", mesh='["x"=4]'):
    head = f"sdy.mesh @mesh = <{mesh}>\nfunc.func @main(%x: {TYPE} {attributes}) -> {TYPE}"
    return f"{head} {{\n{body}\nreturn %r : {TYPE}\n}}"


def per_shard(*ops):
    rows = '[<@mesh, [{"x"}, {}]>]'
    return program(
        f'%r = sdy.manual_computation(%x) in_shardings={rows} out_shardings={rows} manual_axes={{"x"}} '
        f"(%s0: tensor<2x2xf32>) {{\n{chr(10).join(ops)}\nsdy.return %out : tensor<2x2xf32>\n}} : ({TYPE}) -> {TYPE}"
    )


def collective(name, attributes, region="", operand="%s0", result="%out", shapes=("2x2", "2x2")):
    kinds = f"(tensor<{shapes[0]}xf32>) -> tensor<{shapes[1]}xf32>"
    return f'{result} = "stablehlo.{name}"({operand}) {region} {{{CHANNEL}, {attributes}}} : {kinds}'


A, B, C, D = X.reshape(4, 2, 2)
GLOBAL = f"{HALVES}, use_global_device_ids"
COLLECTIVES = {
    "all_reduce": ([collective("all_reduce", GLOBAL, ADD)], [A + B, A + B, C + D, C + D]),
    "all_partitions": (
        [collective("all_reduce", "replica_groups = dense<0> : tensor<1x1xi64>", ADD)],
        [A + B + C + D] * 4,
    ),
    "scatter_and_gather": (
        [
            collective("reduce_scatter", f"{GLOBAL}, scatter_dimension = 1", ADD, result="%t", shapes=("2x2", "2x1")),
            collective("all_gather", f"{GLOBAL}, all_gather_dim = 0", "", "%t", "%u", ("2x1", "4x1")),
            "%out = stablehlo.reshape %u : (tensor<4x1xf32>) -> tensor<2x2xf32>",
        ],
        [(A + B).T, (A + B).T, (C + D).T, (C + D).T],
    ),
    "all_to_all": (
        [collective("all_to_all", f"{HALVES}, split_dimension = 0, concat_dimension = 0, split_count = 2")],
        [[A[0], B[0]], [A[1], B[1]], [D[1], C[1]], [D[0], C[0]]],
    ),
    "broadcast": (
        [collective("collective_broadcast", "replica_groups = dense<[[2, 0, 1]]> : tensor<1x3xi64>")],
        [C, C, C, 0 * D],
    ),
    "permute": (
        [collective("collective_permute", "source_target_pairs = dense<[[0, 1], [3, 0]]> : tensor<2x2xi64>")],
        [D, A, 0 * C, 0 * D],
    ),
}


@pytest.mark.parametrize("name", COLLECTIVES)
def test_collective(client, name):
    ops, shards = COLLECTIVES[name]
    np.testing.assert_array_equal(client.compile(per_shard(*ops), devices=4)(X)[0], np.concatenate(shards))


@pytest.mark.parametrize(
    ("attributes", "shard"),
    [
        ('{sdy.sharding = #sdy.sharding<@mesh, [{"x"}, {}]>}', (2, 2)),
        ('{sdy.sharding = #sdy.sharding<@mesh, [{"x":(2)2}, {"x":(1)2}]>}', (4, 1)),
        ('{sdy.sharding = #sdy.sharding<mesh<["a"=2, "b"=2], device_ids=[3, 1, 2, 0]>, [{"b"}, {?}]>}', (4, 2)),
        ('{mhlo.sharding = "{devices=[2,2]<=[2,2]T(1,0)}"}', (4, 1)),
    ],
)
def test_annotation(client, build_folder, attributes, shard):
    text = program(f"%r = stablehlo.reverse %x, dims = [0, 1] : {TYPE}", attributes)
    np.testing.assert_array_equal(client.compile(text, devices=4)(X)[0], X[::-1, ::-1])
    command = [build_folder / "bin/treadle-opt", "--treadle-stage-import", "--treadle-stage-shard"]
    assert "%arg0: tensor<{}x{}xf32>".format(*shard) in subprocess.check_output(command, input=text, text=True)


@pytest.mark.parametrize(
    ("sharding", "message"),
    [
        ('<@mesh, [{"z"}, {}]>', 'expected an axis of the mesh, but got "z"'),
        ('<@mesh, [{"x"}, {"x"}]>', 'expected distinct axes, but got "x" twice'),
        ('<@mesh, [{"x"}]>', "but got one of rank 1"),
        ('<@mesh, [{"x":(1)3}, {}]>', "expected a sharding, but got"),
        ("<@other, [{}, {}]>", "expected a mesh, but 'other' is none"),
        ("<mesh<[], device_ids=[4]>, []>", "expected a sharding over 4 devices, but it names device 4"),
    ],
)
def test_bad_annotation(client, sharding, message):
    with pytest.raises(treadle.Error, match=":3:") as caught:
        client.compile(program(f"%r = sdy.sharding_constraint %x {sharding} : {TYPE}"), devices=4)
    assert message in str(caught.value)


def test_too_few_devices(client):
    with pytest.raises(treadle.Error, match=r":3:.*expected a sharding over 2 devices, but it names device 3"):
        client.compile(program(f'%r = sdy.sharding_constraint %x <@mesh, [{{"x"}}, {{}}]> : {TYPE}'), devices=2)


def test_a_module_may_assign_its_devices(client):
    def assign(devices):
        body = program(
            f"%r = stablehlo.negate %x : {TYPE}", '{sdy.sharding = #sdy.sharding<@mesh, [{"x"}, {}]>}', '["x"=2]'
        )
        module = f"module attributes {{treadle.device_assignment = dense<[{devices}]> : tensor<1x2xi64>}} {{ {body} }}"
        return client.compile(module, devices=2)

    np.testing.assert_array_equal(assign([3, 1])(X)[0], -X)
    with pytest.raises(treadle.Error, match="7"):
        assign([3, 7])
