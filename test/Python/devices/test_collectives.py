"""The accuracy of collectives, and the forms of their groups."""


def test_sums_across_devices(python):
    code = """
        import jax, jax.numpy as jnp, numpy as np
        from jax import P, lax
        mesh = jax.make_mesh((8,), ("d",), (jax.sharding.AxisType.Auto,))
        on_each = lambda f, spec: jax.jit(jax.shard_map(f, mesh=mesh, in_specs=P("d"), out_specs=spec))
        for dtype in jnp.bfloat16, np.float16:
            x = np.random.default_rng(0).uniform(0.5, 2, (8, 8 * 1031)).astype(dtype)
            placed, exact = jax.device_put(x, jax.NamedSharding(mesh, P("d"))), np.float64(x).sum(0)
            for add_up in (
                on_each(lambda x: lax.psum(x[0], "d"), P()),
                on_each(lambda x: lax.psum_scatter(x[0], "d", tiled=True), P("d")),
                jax.jit(lambda x: lax.reduce(x, dtype(0), lax.add, (0,))),
            ):
                assert np.array_equal(add_up(placed), exact.astype(dtype))
    """
    process = python(code, TREADLE_CPU_DEVICES="8")
    assert process.returncode == 0, process.stderr


def test_replica_groups_as_mesh_axes(python):
    code = """
        import numpy as np, treadle
        program = '''
        module attributes {mhlo.num_partitions = 6 : i32} {
          sdy.mesh @mesh = <["x"=2, "y"=3]>
          func.func @main(%a: tensor<6xf32>) -> tensor<6xf32> {
            %0 = sdy.manual_computation(%a) in_shardings=[<@mesh, [{"x", "y"}]>]
                out_shardings=[<@mesh, [{"x", "y"}]>] manual_axes={"x", "y"} (%b: tensor<1xf32>) {
              %1 = "stablehlo.all_reduce"(%b) ({
              ^bb0(%x: tensor<f32>, %y: tensor<f32>):
                %2 = stablehlo.add %x, %y : tensor<f32>
                stablehlo.return %2 : tensor<f32>
              }) {channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, use_global_device_ids,
                  replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @mesh,
                      axes = [#stablehlo.axis_ref<name = "AXIS">]>} : (tensor<1xf32>) -> tensor<1xf32>
              sdy.return %1 : tensor<1xf32>
            } : (tensor<6xf32>) -> tensor<6xf32>
            return %0 : tensor<6xf32>
          }
        }'''
        x = np.float32([[1, 2, 4], [8, 16, 32]])
        for axis, name in enumerate("xy"):
            (sums,) = treadle.Client().compile(program.replace("AXIS", name), devices=6)(x.ravel())
            assert (sums.reshape(2, 3) == x.sum(axis, keepdims=True)).all()
    """
    process = python(code, TREADLE_CPU_DEVICES="6")
    assert process.returncode == 0, process.stderr


def test_groups_of_several_sizes(python):
    code = """
        import jax, jax.numpy as jnp, numpy as np, pytest, treadle
        from jax import P, lax
        mesh = jax.make_mesh((4, 2), ("d", "e"), (jax.sharding.AxisType.Auto,) * 2)
        def on_each(f, **options):
            return jax.jit(jax.shard_map(f, mesh=mesh, in_specs=P("d"), out_specs=P("d"), check_vma=False, **options))
        for groups in [[2], [3, 0, 1]], [[0], [1, 3], [2]]:
            for dtype, size, options in (np.float32, 100_003, {}), (jnp.bfloat16, 3, {"axis_names": {"d"}}):
                x = np.random.default_rng(0).integers(-20, 20, (4, size)).astype(np.float64)
                pairs = (lax.psum, np.sum), (lax.pmax, np.max)
                results = on_each(lambda x: [f(x, "d", axis_index_groups=groups) for f, _ in pairs], **options)
                for result, (_, reduce) in zip(results(x.astype(dtype)), pairs):
                    assert all((np.float64(result)[group] == reduce(x[group], 0)).all() for group in groups)
        text = on_each(lambda x: lax.all_gather(x, "d", axis_index_groups=[[0, 1], [2, 3]])).lower(x).as_text()
        with pytest.raises(treadle.Error, match="expected 'replica_groups' to be groups of one size"):
            treadle.Client().compile(text.replace("[5, 7]]", "[5, -1]]"), devices=8)
    """
    process = python(code, TREADLE_CPU_DEVICES="8")
    assert process.returncode == 0, process.stderr
