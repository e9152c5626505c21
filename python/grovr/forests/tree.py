"""One tree of a forest."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from grovr.core.arrays import Ints, TableLike
from grovr.core.result import Result
from grovr.data.encoding import Encoding
from grovr.data.inputs import Rows
from grovr_bridge import Handle, call


@dataclass(frozen=True, repr=False, eq=False)
class ForestTree(Result):
    """One tree of a grf forest. Nodes and training rows are counted from 0; the root is node 0."""

    handle: Handle
    encoding: Encoding

    @property
    def drawn_samples(self) -> Ints:
        """The positions of the training rows that the tree drew."""
        return _from_zero(call("forests.R::field", self.handle, "drawn_samples"))

    @property
    def leaf_samples(self) -> dict[int, Ints]:
        """The positions of the training rows that fill each leaf."""
        nodes = call("forests.R::tree_nodes", self.handle)
        return {i: _from_zero(n["samples"]) for i, n in enumerate(nodes) if n["is_leaf"][0]}

    def get_leaf_node(self, newdata: TableLike) -> pd.Series:
        """The leaf that each row falls in."""
        matrix = self.encoding.transform(newdata)
        leaves = call("grf::get_leaf_node", self.handle, matrix) if len(matrix) else []
        return pd.Series(_from_zero(leaves), Rows.of(newdata).index, name="leaf")

    def to_frame(self) -> pd.DataFrame:
        """A row for each node. Values at or below `split_value` go to `left_child`."""
        names, records = self.encoding.feature_names, []
        for node in call("forests.R::tree_nodes", self.handle):
            samples = node.pop("samples", None)
            record = {name: value.item() for name, value in node.items()}
            if record["is_leaf"]:
                record["num_samples"] = len(samples)
            else:
                record["split_variable"] = names[int(record["split_variable"]) - 1]
                record["left_child"] -= 1
                record["right_child"] -= 1
            records.append(record)
        frame = pd.DataFrame(records).rename_axis("node")
        counts = frame.columns.intersection(["left_child", "right_child", "num_samples"])
        return frame.astype(dict.fromkeys(counts, "Int64"))


def _from_zero(positions: object) -> Ints:
    return np.asarray(positions, dtype=np.int64) - 1
