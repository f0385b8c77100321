"""What a user may set, and when two runs are the same."""

from crepe_kim.training.settings.cnn import CnnSettings, CrepeSettings, KimSettings
from crepe_kim.training.settings.common import NgramSettings, Settings

__all__ = ["CnnSettings", "CrepeSettings", "KimSettings", "NgramSettings", "Settings"]
