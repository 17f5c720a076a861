"""Smooth labelling of a graph, by sequential tree-reweighted message passing (Kolmogorov, 2006)."""

import numpy as np

from kinetwin.compute import kernel


def smoothest_labels(
    costs: np.ndarray, first: np.ndarray, second: np.ndarray, penalties: np.ndarray, sweeps: int = 8
) -> np.ndarray:
    """Labels that nearly minimise the nodes' `costs` (N, L) plus the penalty of each edge whose ends differ."""
    nodes, others = np.r_[first, second], np.r_[second, first]
    order = np.argsort(nodes, kind="stable")
    starts = np.searchsorted(nodes[order], np.arange(len(costs) + 1))
    edges = np.tile(np.arange(len(first)), 2)[order]
    return _pass_messages(costs.astype(np.float32), starts, others[order], edges, penalties.astype(np.float32), sweeps)


@kernel
def _pass_messages(
    costs: np.ndarray, starts: np.ndarray, others: np.ndarray, edges: np.ndarray, penalties: np.ndarray, sweeps: int
) -> np.ndarray:
    count, choices = costs.shape
    # One message per edge is enough: it always points at the end that is visited next.
    messages = np.zeros((len(penalties), choices), np.float32)
    belief = np.empty(choices, np.float32)
    for sweep in range(2 * sweeps):
        forward = sweep % 2 == 0
        for step in range(count):
            node = step if forward else count - 1 - step
            for label in range(choices):
                belief[label] = costs[node, label]
            later = 0
            for k in range(starts[node], starts[node + 1]):
                later += others[k] > node
                for label in range(choices):
                    belief[label] += messages[edges[k], label]
            share = np.float32(1.0 / max(later, starts[node + 1] - starts[node] - later, 1))
            for k in range(starts[node], starts[node + 1]):
                if (others[k] > node) == forward:
                    edge, lowest = edges[k], np.float32(np.inf)
                    for label in range(choices):
                        messages[edge, label] = share * belief[label] - messages[edge, label]
                        lowest = min(lowest, messages[edge, label])
                    for label in range(choices):
                        messages[edge, label] = min(messages[edge, label] - lowest, penalties[edge])
    labels = np.zeros(count, np.int64)
    for node in range(count):
        for label in range(choices):
            belief[label] = costs[node, label]
        for k in range(starts[node], starts[node + 1]):
            if others[k] < node:
                belief[labels[others[k]]] -= penalties[edges[k]]
            else:
                for label in range(choices):
                    belief[label] += messages[edges[k], label]
        for label in range(choices):
            if belief[label] < belief[labels[node]]:
                labels[node] = label
    return labels
