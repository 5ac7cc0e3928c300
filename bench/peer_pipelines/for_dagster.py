"""Each chain twice: as Dagster assets that each trigger a run of the next, and as one run in one process."""

from functools import partial
from typing import Any

import dagster as dg

from bench.peer_pipelines.steps import CHAINS, work


def asset(key: str, step: str, before: str | None) -> Any:
    def materialize() -> None:
        work(step)

    return dg.asset(name=key, deps=[before] if before else [])(materialize)


def sensor(before: str, job: Any) -> Any:
    running = dg.DefaultSensorStatus.RUNNING
    watch = partial(dg.asset_sensor, name=f"after_{before}", minimum_interval_seconds=1, default_status=running)
    return watch(asset_key=dg.AssetKey(before), job=job)(lambda: dg.RunRequest())


assets, jobs, sensors = [], [], []
for name, steps in CHAINS.items():
    for before, step in zip([None, *steps], steps, strict=False):
        assets += [asset(step, step, before), asset(f"single_{step}", step, before and f"single_{before}")]
        jobs.append(dg.define_asset_job(f"run_{step}" if before else f"{name}_triggered", [step]))
        if before:
            sensors.append(sensor(before, jobs[-1]))
    jobs.append(dg.define_asset_job(f"{name}_single", [f"single_{step}" for step in steps]))

definitions = dg.Definitions(assets=assets, jobs=jobs, sensors=sensors, executor=dg.in_process_executor)
