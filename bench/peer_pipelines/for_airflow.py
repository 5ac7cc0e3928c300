"""Each chain twice: as Airflow DAGs that trigger each other through assets, and as the tasks of one DAG."""

from airflow.sdk import DAG, Asset, chain, task

from bench.peer_pipelines.steps import CHAINS, work

for name, steps in CHAINS.items():
    for before, step in zip([None, *steps], steps, strict=False):
        with DAG(step if before else f"{name}_triggered", schedule=[Asset(before)] if before else None):
            task(work, task_id=step, outlets=[Asset(step)])(step)
    with DAG(f"{name}_single", schedule=None):
        chain(*(task(work, task_id=step)(step) for step in steps))
