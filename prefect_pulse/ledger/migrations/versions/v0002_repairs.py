"""Repairs, Architecture's proposals, and indexes that keep reads flat."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("pulse_step_run", sa.Column("under_repair", sa.String(), nullable=True))
    op.add_column("pulse_change", sa.Column("root", sa.String(), nullable=True))
    op.add_column("pulse_issue", sa.Column("concern", sa.String(), nullable=True))
    op.add_column("pulse_issue", sa.Column("tries", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("pulse_issue", sa.Column("began_at", sa.DateTime(timezone=True), nullable=True))
    op.create_table(
        "pulse_repair",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("issue_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("step", sa.String(), nullable=False),
        sa.Column("summary", sa.String(), nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.Column("diff", sa.String(), nullable=False),
        sa.Column("proof", sa.String(), nullable=True),
        sa.Column("seen", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("outcome", sa.String(), nullable=False),
        sa.Column("change_id", sa.Integer(), nullable=True),
        sa.Column("on_trial", sa.Boolean(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["change_id"], ["pulse_change.id"], name=op.f("fk_pulse_repair_change_id")),
        sa.ForeignKeyConstraint(["issue_id"], ["pulse_issue.id"], name=op.f("fk_pulse_repair_issue_id")),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_repair_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_repair")),
    )
    op.create_index(op.f("ix_pulse_repair_issue_id"), "pulse_repair", ["issue_id"])
    op.create_index("ix_repair_key", "pulse_repair", ["workflow_id", "key"])
    op.create_index("ix_repair_state_at", "pulse_repair", ["workflow_id", "state", "at"])
    op.create_index("ix_repair_on_trial_state", "pulse_repair", ["workflow_id", "on_trial", "state"])
    op.create_index(op.f("ix_pulse_repair_change_id"), "pulse_repair", ["change_id"])
    op.create_table(
        "pulse_improvement",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("step", sa.String(), nullable=False),
        sa.Column("title", sa.String(), nullable=False),
        sa.Column("measure", sa.String(), nullable=False),
        sa.Column("before", sa.Float(), nullable=False),
        sa.Column("expected", sa.Float(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("applied_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("after", sa.Float(), nullable=True),
        sa.Column("verdict", sa.String(), nullable=True),
        sa.Column("checked_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_improvement_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_improvement")),
    )
    op.create_index("ix_improvement_checked_at", "pulse_improvement", ["workflow_id", "checked_at"])
    op.create_index("ix_improvement_id", "pulse_improvement", ["workflow_id", "id"])
    op.create_index("ix_change_at", "pulse_change", ["workflow_id", "at"])
    op.create_index("ix_issue_step_id", "pulse_issue", ["workflow_id", "step", "id"])
    op.create_index("ix_issue_register", "pulse_issue", ["disposition", "closed_at"])
    op.create_index("ix_step_run_step_started_at", "pulse_step_run", ["workflow_id", "step", "started_at"])
    op.create_index("ix_review_started_at", "pulse_review", ["workflow_id", "started_at"])
    whole = sa.text("waiting IS NULL")
    columns = ["workflow_id", "module", "status", "id"]
    op.create_index("ix_review_whole", "pulse_review", columns, sqlite_where=whole, postgresql_where=whole)
