"""The verbs that fit or compare several models."""

from crepe_kim.cli.experiments.compare import compare
from crepe_kim.cli.experiments.cv import cv
from crepe_kim.cli.experiments.replicate import replicate
from crepe_kim.cli.experiments.sweep import sweep
from crepe_kim.cli.experiments.tune import tune

VERBS = (cv, compare, tune, sweep, replicate)
