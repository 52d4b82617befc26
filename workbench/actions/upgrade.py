"""What the older formats of `workbench.json` left out, for actions."""

from workbench.core.saved_form import SavedForm


def upgrade(saved: SavedForm) -> SavedForm:
    """Return the saved form as the newest format has it."""
    return saved  # TEMPORARY
