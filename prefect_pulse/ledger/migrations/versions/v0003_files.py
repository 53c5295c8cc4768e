"""Which file a change or a proposal is about, where an index can find it. Older rows are looked through, as before."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("pulse_change", sa.Column("scope", sa.String(), nullable=False, server_default="."))
    op.add_column("pulse_improvement", sa.Column("path", sa.String(), nullable=False, server_default=""))
    op.add_column("pulse_improvement", sa.Column("version", sa.String(), nullable=False, server_default=""))
    op.create_index("ix_change_scope", "pulse_change", ["workflow_id", "scope"])
    op.create_index("ix_improvement_path_version", "pulse_improvement", ["workflow_id", "path", "version"])
