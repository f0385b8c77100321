"""The manual's tables of settings, from their declarations. See tables.py."""

from typing import Literal, get_args, get_origin

from crepe_kim.training.settings import CrepeSettings, KimSettings, Monitor, Settings, declared

COMMON, KIM, CREPE = map(declared, (Settings, KimSettings, CrepeSettings))


def choices(annotation):
    if annotation == Monitor:  # they are listed once, below the table
        return []
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for own in get_args(annotation) for choice in choices(own)]


def table(settings, default_of):
    lines = ["| Setting | Default | Meaning |", "| --- | --- | --- |"]
    for name, setting in settings.items():
        listed = [f"`{choice}`" for choice in choices(setting.annotation)]
        among = f" One of {', '.join(listed)}." if len(listed) > 1 else ""
        lines.append(f"| `{name}` | {default_of(name)} | {setting.meaning}{among} |")
    return "".join(f"{line}\n" for line in lines)


def common_default(name):
    kim, crepe = KIM[name].default, CREPE[name].default
    return f"`{kim}`" if kim == crepe else f"Kim: `{kim}`. Crepe: `{crepe}`"


def own_table(settings):
    own = {name: found for name, found in settings.items() if name not in COMMON}
    return table(own, lambda name: f"`{own[name].default}`")


TABLES = {
    "settings": lambda: table(COMMON, common_default),
    "kim-settings": lambda: own_table(KIM),
    "crepe-settings": lambda: own_table(CREPE),
}
