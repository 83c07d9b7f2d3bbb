"""Generators for the ops that scatter, and for the optimizers' updates."""

import numpy as np
import tensorflow as tf
from cases import ALL, COMPLEX, FLOATING, NUMERIC, REAL, Case, generates
from cases_array import ints, positions, strided_slice

ROW_CHANGES = {"Update": ALL, "Add": NUMERIC, "Sub": NUMERIC, "Mul": NUMERIC, "Div": NUMERIC, "Min": REAL, "Max": REAL}
ND_CHANGES = ["Update", "Add", "Sub", "Min", "Max"]

FTRL = {"lr": 0.3, "l1": 0.2, "l2": 0.1, "lr_power": -0.5}
RMS_PROP = {"lr": 0.3, "rho": 0.9, "momentum": 0.5, "epsilon": 0.9}
ADAM = {"beta1_power": 0.8, "beta2_power": 0.7, "lr": 0.3, "beta1": 0.9, "beta2": 0.8, "epsilon": 0.01}
# The slots, the scalars and the boolean attribute of each.
OPTIMIZERS = {
    "GradientDescent": ([], {"alpha": 0.3}, None),
    "Momentum": (["accum"], {"lr": 0.3, "momentum": 0.9}, "use_nesterov"),
    "Adagrad": (["accum"], {"lr": 0.3}, "update_slots"),
    "Adam": (["m", "v"], ADAM, "use_nesterov"),
    "RMSProp": (["ms", "mom"], RMS_PROP, None),
    "CenteredRMSProp": (["mg", "ms", "mom"], RMS_PROP, None),
    "Ftrl": (["accum", "linear"], FTRL, "multiply_linear_by_lr"),
    "FtrlV2": (["accum", "linear"], FTRL | {"l2_shrinkage": 0.1}, "multiply_linear_by_lr"),
}


def existing(*patterns, names):
    return [op for pattern in patterns for name in names if hasattr(tf.raw_ops, op := pattern.format(name))]


def on_variables(op, names):
    """A function that runs `op` with the inputs `names` put in variables, and gives their values afterwards."""

    by_handle = op.startswith("Resource") or op.endswith("VariableOp")

    def run(**arguments):
        dtype = arguments[names[0]].dtype
        for name in names:
            if by_handle:
                variable = tf.raw_ops.VarHandleOp(dtype=dtype, shape=None, shared_name=name)
                with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=variable, value=arguments[name])]):
                    arguments[name] = tf.identity(variable)
            else:
                variable = tf.raw_ops.VariableV2(dtype=dtype, shape=None)
                arguments[name] = tf.raw_ops.Assign(ref=variable, value=arguments[name], validate_shape=False)
        with tf.control_dependencies([getattr(tf.raw_ops, op)(**arguments)]):
            if by_handle:
                return [tf.raw_ops.ReadVariableOp(resource=arguments[name], dtype=dtype) for name in names]
            return [tf.raw_ops.Snapshot(input=arguments[name]) for name in names]

    run.__name__ = op
    return run


@generates(*existing("Scatter{}", "ResourceScatter{}", names=ROW_CHANGES))
def scatter_rows(draw, op):
    x = draw.ordinary(draw.shape(1, 3), draw.choice(ROW_CHANGES[op.split("Scatter")[1]]))
    indices = ints(draw, draw.indices([draw.size() for _ in range(draw.integer(0, 2))], len(x)))
    updates = draw.ordinary([*indices.shape, *x.shape[1:]] if draw.chance(0.8) else [], x.dtype)
    updates[updates == 0] = 1  # TensorFlow dies of some divisions by zero.
    name = "resource" if op.startswith("Resource") else "ref"
    return Case(on_variables(op, [name]), **{name: x}, indices=indices, updates=updates).loosened(4)


@generates("ScatterNd", *existing("ScatterNd{}", "ResourceScatterNd{}", "TensorScatter{}", names=ND_CHANGES))
def scatter_nd(draw, op):
    x = draw.ordinary(draw.shape(1, 3), draw.choice(ALL))
    indices, selected = positions(draw, x.shape)
    updates = draw.ordinary(selected if draw.chance(0.95) else [*selected, 2], x.dtype)
    arguments = {"indices": indices, "updates": updates, "bad_indices_policy": draw.choice(["", "ERROR", "IGNORE"])}
    if op == "ScatterNd":
        return Case(op, shape=np.array(x.shape, indices.dtype), **arguments).loosened(10)
    if op.startswith("Tensor"):
        return Case(op, tensor=x, **arguments)
    return Case(on_variables(op, ["ref"]), ref=x, **arguments)


@generates("ResourceGather", "ResourceGatherNd")
def gather_from_variable(draw, op):
    def gather(params, indices):
        variable = tf.raw_ops.VarHandleOp(dtype=params.dtype, shape=None, shared_name="params")
        with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=variable, value=params)]):
            return getattr(tf.raw_ops, op)(resource=variable, indices=indices, dtype=params.dtype)

    x = draw.ordinary([max(size, 1) for size in draw.shape(1, 3)], draw.choice(ALL))
    rows = ints(draw, draw.indices(draw.shape(0, 2), len(x)))
    return Case(gather, params=x, indices=positions(draw, x.shape)[0] if op.endswith("Nd") else rows)


@generates("ResourceStridedSliceAssign")
def assign_slice(draw, op):
    x = draw.ordinary(draw.shape(1, 4), draw.choice(ALL))
    return Case(on_variables(op, ["ref"]), ref=x, value=draw.values([], x.dtype), **strided_slice(draw, x.ndim))


@generates("AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp")
def change_variable(draw, op):
    x, name = draw.values(draw.shape(), draw.choice(NUMERIC)), "resource" if op.endswith("Op") else "ref"
    return Case(on_variables(op, [name]), **{name: x}, value=draw.values(draw.broadcastable(list(x.shape)), x.dtype))


def optimizer_inputs(draw, op, shape, dtype, rows):
    """The variables of an update, and its other inputs. A sparse one changes `rows` rows."""
    slots, scalars, _ = OPTIMIZERS[op.split("Apply")[1]]
    variables = {"var": draw.ordinary(shape, dtype)}
    variables |= {slot: draw.rng.uniform(0.2, 0.7, shape).astype(dtype) for slot in slots}
    others = {name: np.array(value, dtype) for name, value in scalars.items()}
    if "Sparse" in op:
        others["indices"] = draw.indices([rows], shape[0])
        shape = [rows, *shape[1:]]
    others["delta" if "alpha" in scalars else "grad"] = draw.ordinary(shape, dtype)
    return variables, others


@generates(*existing("Apply{}", "SparseApply{}", "ResourceApply{}", "ResourceSparseApply{}", names=OPTIMIZERS))
def optimizer(draw, op):
    dtype = draw.choice(FLOATING + ([] if "Ftrl" in op else COMPLEX))
    # Some of TensorFlow's sparse updates refuse empty rows.
    shape = [max(size, 1) if "Sparse" in op else size for size in draw.shape(1, 3)]
    variables, others = optimizer_inputs(draw, op, shape, dtype, draw.size())
    if "indices" in others:
        others["indices"] = ints(draw, others["indices"])
    if "lr_power" in others:
        others["lr_power"] = np.array(draw.choice([-0.5, -0.5, -0.3, 0, -1, 0.5]), dtype)
    if option := OPTIMIZERS[op.split("Apply")[1]][2]:
        others[option] = draw.chance()
    return Case(on_variables(op, list(variables)), **variables, **others).loosened(10)
