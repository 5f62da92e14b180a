"""Mark the store as one of release 2.0, whose conversations an older release would misread. No table changes."""

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    pass
