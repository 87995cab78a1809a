"""Writes the two SavedModels beside it with TensorFlow 2.21, so that their tests need no TensorFlow."""

import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf

FOLDER = Path(__file__).parent


def waves(*shape):
    return np.sin(np.arange(1, 1 + np.prod(shape)) ** 2).reshape(shape).astype(np.float32)


class Modern(tf.Module):
    def __init__(self):
        self.table, self.calls = tf.Variable(waves(11, 7), name="table"), tf.Variable(40, name="calls")
        # It is large enough to be bound as a weight, where the table is compiled in.
        self.kernel = tf.Variable(waves(7, 601), name="kernel")
        self.offset = tf.constant(waves(601))

    @tf.function
    def embed(self, ids):
        return tf.reduce_mean(tf.gather(self.table, ids), 1)

    @tf.function(input_signature=[tf.TensorSpec([None, 3], tf.int32), tf.TensorSpec([None])])
    def serve(self, ids, age):
        score = tf.tanh(self.embed(ids) @ self.kernel * age[:, None] + self.offset)
        return {"score": score, "cls": tf.argmax(score, 1)}

    @tf.function(input_signature=[tf.TensorSpec([], tf.int32)])
    def count(self, step):
        return {"total": self.calls.assign_add(step)}

    @tf.function(input_signature=[tf.TensorSpec([2])])
    def spell(self, x):
        return {"length": tf.strings.length(tf.strings.as_string(x))}


def write_modern(path):
    """Three signatures, and a checkpoint whose shards cut the kernel into slices."""
    model = Modern()
    signatures = {"serving_default": model.serve, "count": model.count, "spell": model.spell}
    shards = tf.train.experimental.MaxShardSizePolicy(10_000)
    tf.saved_model.save(model, path, signatures, tf.saved_model.SaveOptions(experimental_sharding_callback=shards))
    (path / "fingerprint.pb").unlink()


def write_legacy(path):
    """TensorFlow 1: two tagged graphs, reference variables, one of them in parts, and an input with a default."""
    v1 = tf.compat.v1
    builder = v1.saved_model.Builder(str(path))
    with tf.Graph().as_default(), v1.Session() as session:
        x, scale = v1.placeholder(tf.float32, [None, 5]), v1.placeholder_with_default(np.float32(0.3), [])
        options = {"initializer": v1.zeros_initializer(), "partitioner": v1.fixed_size_partitioner(2, axis=1)}
        kernel = v1.get_variable("kernel", [5, 3], use_resource=False, **options)
        bias = v1.get_variable("bias", initializer=waves(3), use_resource=True)
        y = tf.nn.softmax(tf.matmul(x, kernel) * scale + bias)
        session.run(bias.initializer)
        for part, value in zip(kernel, np.split(waves(5, 3), [2], axis=1), strict=True):
            session.run(part.initializer, {part.initializer.inputs[1]: value})
        signature = v1.saved_model.predict_signature_def({"x": x, "scale": scale}, {"y": y})
        saver = v1.train.Saver()
        builder.add_meta_graph_and_variables(session, ["train"], saver=saver)
        builder.add_meta_graph(["serve"], {"predict": signature}, saver=saver, strip_default_attrs=True)
    builder.save()


if __name__ == "__main__":
    for name, write in ("modern", write_modern), ("legacy", write_legacy):
        shutil.rmtree(FOLDER / name, ignore_errors=True)
        write(FOLDER / name)
