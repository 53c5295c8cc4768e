"""An ordinary Prefect flow, which knows nothing of Pulse. Running this file serves it."""

import csv
from collections import defaultdict
from decimal import Decimal, InvalidOperation
from pathlib import Path

from prefect import flow, get_run_logger, task

HERE = Path(__file__).resolve().parent


@task
def read_orders() -> list[dict[str, str]]:
    with (HERE / "data/orders.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@task
def add_up(orders: list[dict[str, str]]) -> dict[str, Decimal]:
    totals = defaultdict(Decimal)
    for order in orders:
        try:
            totals[order["date"]] += Decimal(order["amount"])
        except InvalidOperation:
            get_run_logger().error("Order %s has no amount, and is left out.", order["order"])
    return totals


@flow(log_prints=True)
def sales() -> None:
    totals = add_up(read_orders())
    with (HERE / "totals.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("date", "revenue"), *sorted(totals.items())])
    print(f"Wrote the totals of {len(totals)} days.")


if __name__ == "__main__":
    flow.from_source(str(HERE), entrypoint="sales.py:sales").serve("nightly", cron="0 2 * * *")
