"""Keras's update rules in TensorFlow's fused kernels, and the learning rate's schedules.

Keras's own optimisers square each occurrence of a repeated word separately. These sum the
occurrences first, which equals the dense update.
"""

from typing import Any, TypeAlias

import keras
import tensorflow as tf
from keras import ops
from keras.optimizers import schedules

Gradient: TypeAlias = tf.Tensor | tf.IndexedSlices
Rate: TypeAlias = float | keras.optimizers.schedules.LearningRateSchedule


class FusedOptimizer(keras.optimizers.Optimizer):
    """An optimiser whose `update_step` hands TensorFlow's kernels the raw variables."""

    hyperparameters: tuple[str, ...]

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._slots = [self.add_slots(variable) for variable in variables]
        # Under a distribution strategy, update_step receives each device's copy of a variable.
        copies = tf.distribute.get_strategy().experimental_local_results
        self._positions = {
            str(id(copy)): position
            for position, variable in enumerate(variables)
            for copy in copies(variable.value)
        }

    def add_slots(self, variable: keras.Variable) -> list[keras.Variable]:
        """Create and return the state that is kept for `variable`."""
        raise NotImplementedError

    def slots(self, variable: tf.Variable) -> list[tf.Variable]:
        """Return what `add_slots` made for `variable`, as TensorFlow's variables."""
        return [slot.value for slot in self._slots[self._positions[str(id(variable))]]]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {name: getattr(self, name) for name in self.hyperparameters}


@keras.saving.register_keras_serializable("crepe_kim")
class Adadelta(FusedOptimizer):
    """Zeiler (2012), with Kim's defaults. A step costs the same for any size of vocabulary.

    Args:
        learning_rate: A number or a schedule.
        rho: The decay of the two running averages.
        epsilon: Added to both before their roots are taken.
        **kwargs: As for any Keras optimiser.
    """

    hyperparameters = ("rho", "epsilon")

    def __init__(
        self, learning_rate: Rate = 1.0, rho: float = 0.95, epsilon: float = 1e-6, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.rho = rho
        self.epsilon = epsilon

    def add_slots(self, variable: keras.Variable) -> list[keras.Variable]:
        return [
            self.add_variable_from_reference(variable, "squared_gradient"),
            self.add_variable_from_reference(variable, "squared_step"),
            self.add_variable(variable.shape[:1], dtype="int64", name="steps_applied"),
        ]

    def update_step(
        self, gradient: Gradient, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        rate = tf.cast(learning_rate, variable.dtype)
        if isinstance(gradient, tf.IndexedSlices):
            self._update_rows(gradient, variable, rate)
            return
        squared_gradient, squared_step, _ = self.slots(variable)
        tf.raw_ops.ResourceApplyAdadelta(
            var=variable.handle,
            accum=squared_gradient.handle,
            accum_update=squared_step.handle,
            lr=rate,
            rho=self.rho,
            epsilon=self.epsilon,
            grad=gradient,
        )

    def _update_rows(self, slices: tf.IndexedSlices, table: tf.Variable, rate: tf.Tensor) -> None:
        """Update only the rows that have a gradient. Their averages catch up on missed decay."""
        squared_gradient, squared_step, steps_applied = self.slots(table)
        rows, gradient = _by_row(slices)
        now = tf.cast(self.iterations, tf.int64) + 1
        elapsed = tf.cast(now - tf.gather(steps_applied, rows), table.dtype)[:, None]
        missed_decay = tf.pow(tf.constant(self.rho, table.dtype), elapsed - 1)

        old_step = tf.gather(squared_step, rows) * missed_decay
        new_gradient = tf.gather(squared_gradient, rows) * (self.rho * missed_decay)
        new_gradient += (1 - self.rho) * tf.square(gradient)
        step = gradient * tf.sqrt((old_step + self.epsilon) / (new_gradient + self.epsilon))
        new_step = self.rho * old_step + (1 - self.rho) * tf.square(step)

        # Not scatter_sub, which takes several times as long as reading and writing the rows.
        table.scatter_update(tf.IndexedSlices(tf.gather(table, rows) - rate * step, rows))
        squared_gradient.scatter_update(tf.IndexedSlices(new_gradient, rows))
        squared_step.scatter_update(tf.IndexedSlices(new_step, rows))
        steps_applied.scatter_update(tf.IndexedSlices(tf.fill(tf.shape(rows), now), rows))


@keras.saving.register_keras_serializable("crepe_kim")
class SGD(FusedOptimizer):
    """Momentum, with Zhang's defaults.

    Args:
        learning_rate: A number or a schedule.
        momentum: The share of the last step that is kept.
        **kwargs: As for any Keras optimiser.
    """

    hyperparameters = ("momentum",)

    def __init__(self, learning_rate: Rate = 0.01, momentum: float = 0.9, **kwargs: Any) -> None:
        super().__init__(learning_rate, **kwargs)
        self.momentum = momentum

    def add_slots(self, variable: keras.Variable) -> list[keras.Variable]:
        return [self.add_variable_from_reference(variable, "velocity")]

    def update_step(
        self, gradient: Gradient, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        tf.raw_ops.ResourceApplyKerasMomentum(
            var=variable.handle,
            accum=self.slots(variable)[0].handle,
            lr=tf.cast(learning_rate, variable.dtype),
            grad=_dense(gradient, variable),
            momentum=self.momentum,
        )


@keras.saving.register_keras_serializable("crepe_kim")
class Adam(FusedOptimizer):
    """Kingma and Ba (2015). With `weight_decay`, which is decoupled, it is AdamW.

    Args:
        learning_rate: A number or a schedule.
        beta_1: The decay of the gradient's mean.
        beta_2: The decay of its mean square.
        epsilon: Added to the root of that.
        **kwargs: As for any Keras optimiser.
    """

    hyperparameters = ("beta_1", "beta_2", "epsilon")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon

    def add_slots(self, variable: keras.Variable) -> list[keras.Variable]:
        return [self.add_variable_from_reference(variable, name) for name in ("mean", "square")]

    def update_step(
        self, gradient: Gradient, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        mean, square = self.slots(variable)
        step = tf.cast(self.iterations + 1, variable.dtype)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=mean.handle,
            v=square.handle,
            beta1_power=tf.constant(self.beta_1, variable.dtype) ** step,
            beta2_power=tf.constant(self.beta_2, variable.dtype) ** step,
            lr=tf.cast(learning_rate, variable.dtype),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=_dense(gradient, variable),
        )


def _dense(gradient: Gradient, variable: tf.Variable) -> tf.Tensor:
    """Spread a gradient over all rows, since momentum moves those that have none too."""
    if isinstance(gradient, tf.IndexedSlices):
        return tf.math.unsorted_segment_sum(gradient.values, gradient.indices, variable.shape[0])
    return gradient


def _by_row(slices: tf.IndexedSlices) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the distinct rows, and each one's summed gradient."""
    rows, occurrences = tf.unique(slices.indices)
    return rows, tf.cond(
        tf.size(rows) == tf.size(occurrences),
        lambda: slices.values,
        lambda: tf.math.unsorted_segment_sum(slices.values, occurrences, tf.size(rows)),
    )


def halving(rate: float, every: int = 15_000) -> schedules.LearningRateSchedule:
    """Return a schedule that starts at `rate` and is halved `every` so many steps."""
    return schedules.ExponentialDecay(rate, every, decay_rate=0.5, staircase=True)


@keras.saving.register_keras_serializable("crepe_kim")
class WarmupLinearDecay(schedules.LearningRateSchedule):
    """Rises to `rate` over the first `warmup_steps`, then falls to zero at `total_steps`."""

    def __init__(self, rate: float, total_steps: int, warmup_steps: int = 0) -> None:
        self.rate = rate
        self.total_steps = total_steps
        self.warmup_steps = warmup_steps

    def __call__(self, step: tf.Tensor | int) -> tf.Tensor:
        step = ops.cast(step, "float32")
        rising = (step + 1) / max(self.warmup_steps, 1)
        falling = (self.total_steps - step) / max(self.total_steps - self.warmup_steps, 1)
        return self.rate * ops.maximum(ops.minimum(ops.minimum(rising, falling), 1.0), 0.0)

    def get_config(self) -> dict[str, float]:
        """Return the arguments that made this schedule."""
        return {name: getattr(self, name) for name in ("rate", "total_steps", "warmup_steps")}
