"""A teacher: a frozen sentence encoder that helps in training. Nothing here imports TensorFlow."""

from crepe_kim.training.teachers.opening import TeacherSource, open_teacher, recorded_name
from crepe_kim.training.teachers.teacher import Teacher

__all__ = ["Teacher", "TeacherSource", "open_teacher", "recorded_name"]
