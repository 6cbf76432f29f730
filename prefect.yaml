# `prefect deploy --all`, typed in this folder, registers the deployment. A worker on the same machine runs it.
name: tkcast

build:
  - prefect.deployments.steps.run_shell_script:
      id: here
      script: pwd
      stream_output: false

deployments:
  - name: monthly
    description: Runs the pipeline on the raw data as it stands, and promotes the model if it is better.
    entrypoint: tkcast_pipelines.flows.retrain
    parameters:
      workspace: "{{ here.stdout }}"
    schedules:
      - cron: "0 2 1 * *"
        timezone: UTC
    work_pool:
      name: tkcast
