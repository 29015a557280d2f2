"""Generate glossary.md from the descriptor catalog: `python docs/glossary.py`."""

from pathlib import Path

from ser_core.features.catalog import get_feature_set

PAGE = Path(__file__).with_suffix(".md")
_FEATURE_SET_NAMES = ("clinical", "voice", "paper90", "fusion")
_PAGE_HEADER = """# Descriptor glossary

Generated from the catalogue by `python docs/glossary.py`. The sets are \
[`clinical`](#clinical), [`voice`](#voice), \
[`paper90`](#paper90) and [`fusion`](#fusion). The `neural` set is the mean and SD of each unit in \
two encoder layers, and has no plain meanings.
"""
_TABLE_HEADER = ("| Name | Meaning | Unit |", "| --- | --- | --- |")


def render_glossary() -> str:
    """Return the Markdown source, with one table per feature set and family."""
    lines = [_PAGE_HEADER]
    for set_name in _FEATURE_SET_NAMES:
        rows_by_family: dict[str, list[str]] = {}
        for descriptor in get_feature_set(set_name).descriptors:
            row = f"| `{descriptor.name}` | {descriptor.meaning} | {descriptor.unit} |"
            rows_by_family.setdefault(descriptor.family, []).append(row)
        lines.append(f"## {set_name}\n")
        for family, rows in rows_by_family.items():
            lines += [f"### {set_name}: {family}\n", *_TABLE_HEADER, *rows, ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render_glossary(), "utf-8")
