# format: 2
# `prefect deploy --all`, typed in this folder, registers these deployments. The worker of `tkcast up` runs them.
name: tkcast

# Every schedule is set here. Deploy again after a change.
definitions:
  timezone: &timezone UTC
  schedules:
    ingest: &ingest {cron: "*/15 * * * *", timezone: *timezone}
    forecast: &forecast {cron: "20 0 * * *", timezone: *timezone}  # follows params.yaml: no issue time, UTC
    adapt: &adapt {cron: "5 4 * * 1", timezone: *timezone}
    retrain: &retrain {cron: "5 5 1 * *", timezone: *timezone}

build:
  - prefect.deployments.steps.run_shell_script:
      id: here
      script: pwd
      stream_output: false

# The flows come from the installed tkcast. Without this, Prefect would keep this folder's path, or offer to clone it.
pull:
  - prefect.deployments.steps.set_working_directory: {directory: .}

# Each has one run at a time. Runs that pile up are cancelled, except forecasts, which wait their turn.
deployments:
  - name: ingest
    description: Takes in the source and the files in data/inbox, and adapts at once if they show drift.
    entrypoint: tkcast_pipelines.flows.ingest
    parameters: {workspace: "{{ here.stdout }}"}
    schedules: [*ingest]
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
    work_pool: {name: tkcast}

  - name: forecast
    description: Forecasts with the champion, into outbox/ and the forecast log.
    entrypoint: tkcast_pipelines.flows.forecast
    parameters: {workspace: "{{ here.stdout }}"}
    schedules: [*forecast]
    concurrency_limit: {limit: 1, collision_strategy: ENQUEUE}
    work_pool: {name: tkcast}

  - name: adapt
    description: Fine-tunes a copy of the champion with LoRA, and puts it to the gate.
    entrypoint: tkcast_pipelines.flows.adapt
    parameters: {workspace: "{{ here.stdout }}"}
    schedules: [*adapt]
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
    work_pool: {name: tkcast}

  - name: retrain
    description: Runs the pipeline on the raw data as it stands, and puts the model to the gate.
    entrypoint: tkcast_pipelines.flows.retrain
    parameters: {workspace: "{{ here.stdout }}"}
    schedules: [*retrain]
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
    work_pool: {name: tkcast}
