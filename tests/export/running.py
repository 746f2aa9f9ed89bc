import numpy as np
import onnxruntime

from oddrow.export.onnx_graph import End


def run(model, inputs):
    """The model's output for one matrix, or for arrays by name."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(["anomaly_score"], inputs if isinstance(inputs, dict) else {"X": inputs})[0]


def run_part(graph, result, **inputs):
    """A vector of floats inside a graph."""
    ends = [End(name, cells.dtype, [None, *cells.shape[1:]]) for name, cells in inputs.items()]
    return run(graph.model(ends, result, graph.constant(np.False_), {}), inputs)
