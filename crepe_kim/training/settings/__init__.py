"""Every setting. Help, the manual's tables and the resume check derive from these."""

from crepe_kim.training.settings.common import Settings
from crepe_kim.training.settings.declaration import (
    Role,
    Setting,
    builtin,
    declared,
    with_settings_in_docstring,
)
from crepe_kim.training.settings.networks import CrepeSettings, KimSettings

__all__ = [
    "CrepeSettings",
    "KimSettings",
    "Role",
    "Setting",
    "Settings",
    "builtin",
    "declared",
    "with_settings_in_docstring",
]
