"""Learning rates as functions of the step."""

import tensorflow as tf
from keras import ops
from keras.optimizers import schedules


def halving(rate: float, every: int = 15_000) -> schedules.LearningRateSchedule:
    """Return a schedule that starts at `rate` and is halved `every` so many steps."""
    return schedules.ExponentialDecay(rate, every, decay_rate=0.5, staircase=True)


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
