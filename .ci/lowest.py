"""Run where each dependency has its lowest declared version: import every public name, and use a forest."""

import importlib
import pkgutil

import numpy as np

import oddrow

for name in oddrow.__all__:
    getattr(oddrow, name)
for module in pkgutil.iter_modules(oddrow.__path__):
    if module.name != "spark":  # PySpark is a download of 400 MB for each version
        importlib.import_module(f"oddrow.{module.name}")

X = np.vstack([np.random.default_rng(0).normal(size=(500, 3)), [[0, 40, 0]]])
forest = oddrow.IsolationForest(random_state=0).fit(X)
assert forest.anomaly_score(X).argmax() == len(X) - 1
assert oddrow.to_onnx(forest).graph.node
