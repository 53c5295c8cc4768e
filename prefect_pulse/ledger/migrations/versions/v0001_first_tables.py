"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "pulse_lease",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("holder", sa.String(), nullable=False),
        sa.Column("host", sa.String(), nullable=False),
        sa.Column("pid", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("detail", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_pulse_lease")),
    )
    op.create_table(
        "pulse_workflow",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("folder", sa.String(), nullable=False),
        sa.Column("forgotten", sa.Boolean(), nullable=False),
        sa.Column("registered_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("digests", sa.JSON(), nullable=False),
        sa.Column("outputs", sa.JSON(), nullable=False),
        sa.Column("renamed", sa.JSON(), nullable=False),
        sa.Column("reviewed", sa.JSON(), nullable=False),
        sa.Column("pulse", sa.JSON(), nullable=False),
        sa.Column("chosen_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("chosen_reason", sa.String(), nullable=False),
        sa.Column("chosen_under", sa.String(), nullable=False),
        sa.Column("early_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("early_reason", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_workflow")),
    )
    op.create_table(
        "pulse_change",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("title", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("by_owner", sa.Boolean(), nullable=False),
        sa.Column("announced", sa.Boolean(), nullable=False),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_change_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_change")),
    )
    op.create_index("ix_change_announced_id", "pulse_change", ["workflow_id", "announced", "id"], unique=False)
    op.create_index("ix_change_key", "pulse_change", ["workflow_id", "key"], unique=False)
    op.create_index("ix_change_state", "pulse_change", ["workflow_id", "state"], unique=False)
    op.create_table(
        "pulse_concern",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("step", sa.String(), nullable=False),
        sa.Column("gist", sa.String(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("times", sa.Integer(), nullable=False),
        sa.Column("last_seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("judged", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_concern_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_concern")),
        sa.UniqueConstraint("workflow_id", "step", "gist", name=op.f("uq_pulse_concern_workflow_id_step_gist")),
    )
    op.create_index(
        "ix_concern_judged_last_seen_at", "pulse_concern", ["workflow_id", "judged", "last_seen_at"], unique=False
    )
    op.create_table(
        "pulse_decision",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("module", sa.String(), nullable=False),
        sa.Column("asked", sa.JSON(), nullable=False),
        sa.Column("binding", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("asked_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("answer", sa.String(), nullable=True),
        sa.Column("note", sa.String(), nullable=True),
        sa.Column("answered_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("holder", sa.String(), nullable=False),
        sa.Column("outcome", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_decision_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_decision")),
    )
    op.create_index("ix_decision_answered_at", "pulse_decision", ["workflow_id", "answered_at"], unique=False)
    op.create_index("ix_decision_key_id", "pulse_decision", ["workflow_id", "key", "id"], unique=False)
    op.create_index("ix_decision_state", "pulse_decision", ["workflow_id", "state"], unique=False)
    op.create_index(
        "uq_decision_key",
        "pulse_decision",
        ["workflow_id", "key"],
        unique=True,
        sqlite_where=sa.text("state = 'open'"),
        postgresql_where=sa.text("state = 'open'"),
    )
    op.create_table(
        "pulse_event",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("payload", sa.JSON(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_event_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_event")),
    )
    op.create_table(
        "pulse_feedback",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_feedback_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_feedback")),
    )
    op.create_index("ix_feedback_id", "pulse_feedback", ["workflow_id", "id"], unique=False)
    op.create_table(
        "pulse_mark",
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("value", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_mark_workflow_id")),
        sa.PrimaryKeyConstraint("workflow_id", "key", name=op.f("pk_pulse_mark")),
    )
    op.create_table(
        "pulse_news",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("subject", sa.String(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_news_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_news")),
        sa.UniqueConstraint("workflow_id", "subject", name=op.f("uq_pulse_news_workflow_id_subject")),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_news_id", "pulse_news", ["workflow_id", "id"], unique=False)
    op.create_table(
        "pulse_observation",
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("metric", sa.String(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("labels", sa.String(), nullable=False),
        sa.Column("value", sa.Float(), nullable=False),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_observation_workflow_id")),
        sa.PrimaryKeyConstraint("workflow_id", "metric", "day", "labels", name=op.f("pk_pulse_observation")),
    )
    op.create_table(
        "pulse_outbox",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("title", sa.String(), nullable=False),
        sa.Column("body", sa.String(), nullable=False),
        sa.Column("standing", sa.Boolean(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("send_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("delivered_to", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_outbox_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_outbox")),
    )
    op.create_index("ix_outbox_standing", "pulse_outbox", ["workflow_id", "standing"], unique=False)
    op.create_index(op.f("ix_pulse_outbox_send_at"), "pulse_outbox", ["send_at"], unique=False)
    op.create_index(
        "uq_outbox_key",
        "pulse_outbox",
        ["workflow_id", "key"],
        unique=True,
        sqlite_where=sa.text("standing"),
        postgresql_where=sa.text("standing"),
    )
    op.create_table(
        "pulse_pass",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("holder", sa.String(), nullable=False),
        sa.Column("flow_run_id", sa.String(), nullable=True),
        sa.Column("scheduled_for", sa.DateTime(timezone=True), nullable=True),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_pass_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_pass")),
    )
    op.create_index("ix_pass_kind_id", "pulse_pass", ["workflow_id", "kind", "id"], unique=False)
    op.create_index("ix_pass_scheduled_for", "pulse_pass", ["workflow_id", "scheduled_for"], unique=False)
    op.create_index("ix_pass_status", "pulse_pass", ["workflow_id", "status"], unique=False)
    op.create_index(op.f("ix_pulse_pass_flow_run_id"), "pulse_pass", ["flow_run_id"], unique=False)
    op.create_table(
        "pulse_charge",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("pass_id", sa.Integer(), nullable=True),
        sa.Column("step", sa.String(), nullable=True),
        sa.Column("capped", sa.Boolean(), nullable=False),
        sa.Column("upkeep", sa.Boolean(), nullable=False),
        sa.Column("tokens", sa.Integer(), nullable=False),
        sa.Column("usd", sa.Float(), nullable=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["pass_id"], ["pulse_pass.id"], name=op.f("fk_pulse_charge_pass_id")),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_charge_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_charge")),
    )
    op.create_index("ix_charge_at", "pulse_charge", ["workflow_id", "at"], unique=False)
    op.create_index(op.f("ix_pulse_charge_pass_id"), "pulse_charge", ["pass_id"], unique=False)
    op.create_table(
        "pulse_goal_work",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("title", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("detail", sa.String(), nullable=False),
        sa.Column("metric", sa.String(), nullable=True),
        sa.Column("check_at", sa.Date(), nullable=True),
        sa.Column("days", sa.Integer(), nullable=True),
        sa.Column("since", sa.Date(), nullable=True),
        sa.Column("smallest_lift", sa.Float(), nullable=True),
        sa.Column("verdict", sa.String(), nullable=True),
        sa.Column("effect", sa.JSON(), nullable=False),
        sa.Column("links", sa.JSON(), nullable=False),
        sa.Column("started_in", sa.Integer(), nullable=True),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["started_in"], ["pulse_pass.id"], name=op.f("fk_pulse_goal_work_started_in")),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_goal_work_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_goal_work")),
    )
    op.create_index("ix_goal_work_check_at", "pulse_goal_work", ["workflow_id", "check_at"], unique=False)
    op.create_index(
        "ix_goal_work_status_updated_at", "pulse_goal_work", ["workflow_id", "status", "updated_at"], unique=False
    )
    op.create_index(
        "ix_goal_work_status_verdict_check_at",
        "pulse_goal_work",
        ["workflow_id", "status", "verdict", "check_at"],
        unique=False,
    )
    op.create_index(op.f("ix_pulse_goal_work_started_in"), "pulse_goal_work", ["started_in"], unique=False)
    op.create_table(
        "pulse_review",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("pass_id", sa.Integer(), nullable=False),
        sa.Column("module", sa.String(), nullable=False),
        sa.Column("due_reason", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("note", sa.String(), nullable=True),
        sa.Column("waiting", sa.String(), nullable=True),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("news_read", sa.Integer(), nullable=False),
        sa.Column("proposed_at", sa.String(), nullable=True),
        sa.Column("proposed_reason", sa.String(), nullable=False),
        sa.Column("requests", sa.Integer(), nullable=False),
        sa.Column("reporting_calls", sa.Integer(), nullable=False),
        sa.Column("refused_calls", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["pass_id"], ["pulse_pass.id"], name=op.f("fk_pulse_review_pass_id")),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_review_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_review")),
        sa.UniqueConstraint("pass_id", "module", name=op.f("uq_pulse_review_pass_id_module")),
    )
    op.create_index(
        "ix_review_module_status_id", "pulse_review", ["workflow_id", "module", "status", "id"], unique=False
    )
    op.create_table(
        "pulse_run",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("origin", sa.String(), nullable=False),
        sa.Column("route", sa.String(), nullable=True),
        sa.Column("later_steps", sa.JSON(), nullable=False),
        sa.Column("had_params", sa.Boolean(), nullable=False),
        sa.Column("holder", sa.String(), nullable=False),
        sa.Column("flow_run_id", sa.String(), nullable=True),
        sa.Column("pass_id", sa.Integer(), nullable=True),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("status", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["pass_id"], ["pulse_pass.id"], name=op.f("fk_pulse_run_pass_id")),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_run_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_run")),
    )
    op.create_index(op.f("ix_pulse_run_flow_run_id"), "pulse_run", ["flow_run_id"], unique=False)
    op.create_index(op.f("ix_pulse_run_pass_id"), "pulse_run", ["pass_id"], unique=False)
    op.create_index("ix_run_started_at", "pulse_run", ["workflow_id", "started_at"], unique=False)
    op.create_index("ix_run_status_started_at", "pulse_run", ["workflow_id", "status", "started_at"], unique=False)
    op.create_table(
        "pulse_audit",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("review_id", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("result", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["review_id"], ["pulse_review.id"], name=op.f("fk_pulse_audit_review_id")),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_audit_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_audit")),
    )
    op.create_index(op.f("ix_pulse_audit_review_id"), "pulse_audit", ["review_id"], unique=False)
    op.create_table(
        "pulse_lookup",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("review_id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("title", sa.String(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["review_id"], ["pulse_review.id"], name=op.f("fk_pulse_lookup_review_id")),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_lookup_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_lookup")),
    )
    op.create_index(op.f("ix_pulse_lookup_review_id"), "pulse_lookup", ["review_id"], unique=False)
    op.create_table(
        "pulse_rule_test",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("item_id", sa.Integer(), nullable=False),
        sa.Column("rule", sa.String(), nullable=False),
        sa.Column("wording", sa.String(), nullable=False),
        sa.Column("route", sa.String(), nullable=True),
        sa.Column("params", sa.JSON(), nullable=False),
        sa.Column("runs", sa.Integer(), nullable=False),
        sa.Column("runs_left", sa.Integer(), nullable=False),
        sa.Column("first_run_on", sa.Date(), nullable=True),
        sa.ForeignKeyConstraint(["item_id"], ["pulse_goal_work.id"], name=op.f("fk_pulse_rule_test_item_id")),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_rule_test_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_rule_test")),
    )
    op.create_index("ix_rule_test_runs_left", "pulse_rule_test", ["workflow_id", "runs_left"], unique=False)
    op.create_table(
        "pulse_step_run",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("origin", sa.String(), nullable=False),
        sa.Column("step", sa.String(), nullable=False),
        sa.Column("fingerprint", sa.String(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("seconds", sa.Float(), nullable=True),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("excerpt", sa.String(), nullable=False),
        sa.Column("untriaged", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["pulse_run.id"], name=op.f("fk_pulse_step_run_run_id")),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_step_run_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_step_run")),
    )
    op.create_index(op.f("ix_pulse_step_run_run_id"), "pulse_step_run", ["run_id"], unique=False)
    op.create_index("ix_step_run_started_at", "pulse_step_run", ["workflow_id", "started_at"], unique=False)
    op.create_index("ix_step_run_step_id", "pulse_step_run", ["workflow_id", "step", "id"], unique=False)
    op.create_index(
        "ix_step_run_step_status_id", "pulse_step_run", ["workflow_id", "step", "status", "id"], unique=False
    )
    op.create_index("ix_step_run_untriaged", "pulse_step_run", ["workflow_id", "untriaged"], unique=False)
    op.create_table(
        "pulse_issue",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("module", sa.String(), nullable=False),
        sa.Column("step", sa.String(), nullable=True),
        sa.Column("title", sa.String(), nullable=False),
        sa.Column("detail", sa.String(), nullable=False),
        sa.Column("reopened", sa.Integer(), nullable=False),
        sa.Column("last_step_run_id", sa.Integer(), nullable=True),
        sa.Column("workable", sa.Boolean(), nullable=False),
        sa.Column("parked_as", sa.String(), nullable=True),
        sa.Column("found_nothing", sa.Boolean(), nullable=False),
        sa.Column("opened_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("closed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("disposition", sa.String(), nullable=True),
        sa.Column("resolution", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["last_step_run_id"], ["pulse_step_run.id"], name=op.f("fk_pulse_issue_last_step_run_id")
        ),
        sa.ForeignKeyConstraint(["workflow_id"], ["pulse_workflow.id"], name=op.f("fk_pulse_issue_workflow_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulse_issue")),
        sa.UniqueConstraint("workflow_id", "key", name=op.f("uq_pulse_issue_workflow_id_key")),
    )
    op.create_index("ix_issue_closed_at", "pulse_issue", ["workflow_id", "closed_at"], unique=False)
