"""Small models in the forms that skl2onnx and onnxmltools export, with strings and maps."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx

from support import f32, parse

MAPS = "seq(map(string, float))"


def ml_model(text: str, version: int = 2) -> onnx.ModelProto:
    """`ml.` stands for the domain ai.onnx.ml."""
    return parse(text.replace(" ml.", " ai.onnx.ml."), domains={"ai.onnx.ml": version})


def strings(values: Any) -> Any:
    return np.array(values, object)


# Each column has an encoder of its own, and that of `size` fails on an unknown category.
PIPELINE = f"""
g (string[n, 1] city, string[n, 1] size, float[n, 1] age) => (string[n] label, {MAPS} chances)
<int64[2] rows = {{-1, 2}}> {{
  cities = ml.LabelEncoder<keys_strings = ["Oslo", "Köln"], values_floats = [1.0, 2.0],
                           default_float = -3.0>(city)
  hot = ml.OneHotEncoder<cats_strings = ["S", "L"], zeros = 0>(size)
  sizes = Reshape(hot, rows)
  features = Concat<axis = 1>(cities, sizes, age)
  best, scores = ml.LinearClassifier<classlabels_strings = ["no", "yes", "maybe"],
      coefficients = [1.0, 0.0, 1.0, 0.0, -1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0],
      intercepts = [0.0, 0.0, 0.0], post_transform = "SOFTMAX">(features)
  label = Identity(best)
  chances = ml.ZipMap<classlabels_strings = ["no", "yes", "maybe"]>(scores)
}}"""
PIPELINE_FEED = {
    "city": strings([["Köln"], ["Paris"], ["Oslo"]]),
    "size": strings([["L"], ["S"], ["S"]]),
    "age": f32([[0], [1], [5]]),
}

# An imputer joins a string column and an integer one, which strict encoders then take apart.
JOINED = """
g (string[n, 1] city, int64[n, 1] year) => (float[n, 5] y)
<int64[1] zero = {0}, int64 first = {0}, int64 second = {1}> {
  years = Cast<to = 8>(year)
  columns = Concat<axis = 1>(city, years)
  filler = ml.LabelEncoder<keys_int64s = [0], values_strings = ["Rome"]>(zero)
  gaps = ml.LabelEncoder<keys_strings = [""], values_int64s = [1], default_int64 = 0>(columns)
  is_gap = Cast<to = 9>(gaps)
  filled = Where(is_gap, filler, columns)
  left = Gather<axis = 1>(filled, first)
  right = Gather<axis = 1>(filled, second)
  cities = ml.OneHotEncoder<cats_strings = ["Oslo", "Rome"], zeros = 0>(left)
  ages = ml.OneHotEncoder<cats_strings = ["2019", "-7", "02020"]>(right)
  y = Concat<axis = 1>(cities, ages)
}"""
