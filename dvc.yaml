# format: 2
# Each stage runs `tkcast stage NAME`, so tkcast's environment must be active. You can add stages of your own.
stages:
  configure:
    desc: Writes down each stage's settings and code, so that a new tkcast reruns what it changes.
    cmd: tkcast stage configure
    always_changed: true
    outs:
      - stages/configure
      - reports/overrides.json: {cache: false}

  validate:
    desc: Types the raw rows and checks them with Great Expectations.
    cmd: tkcast stage validate
    params: [data, validate]
    deps:
      - stages/configure/validate.json
      - data/raw
    outs:
      - stages/validate
      - reports/validation.json: {cache: false}

  clean:
    desc: Puts the rows on a grid, splits them, and fits the repair of gaps and spikes.
    cmd: tkcast stage clean
    params: [split, clean]
    deps:
      - stages/configure/clean.json
      - stages/validate
    outs:
      - stages/clean
      - reports/cleaning.json: {cache: false}

  decompose:
    desc: Fits the seasonal profile and sets the trend's moving average.
    cmd: tkcast stage decompose
    params: [decompose]
    deps:
      - stages/configure/decompose.json
      - stages/clean
    outs:
      - stages/decompose

  scale:
    desc: Fits the scales of targets and covariates on training rows.
    cmd: tkcast stage scale
    params: [scale]
    deps:
      - stages/configure/scale.json
      - stages/clean
      - stages/decompose
    outs:
      - stages/scale

  tune:
    desc: Searches the learning rate, then the offsets, then the KAN, then the profile and the loss.
    cmd: tkcast stage tune
    params: [seed, window, ensemble, model, train, tune]
    deps:
      - stages/configure/tune.json
      - stages/clean
      - stages/scale
    outs:
      - stages/tune

  train:
    desc: Trains the evaluated model, which sees no test row.
    cmd: tkcast stage train
    params: [seed, window, ensemble, model, train]
    deps:
      - stages/configure/train.json
      - stages/clean
      - stages/scale
      - stages/tune/winners.json
    outs:
      - stages/train
      - reports/loss.csv: {cache: false}

  refit:
    desc: Refits the same recipe through the latest row, as the deployed model.
    cmd: tkcast stage refit
    deps:
      - stages/configure/refit.json
      - stages/clean
      - stages/train
    outs:
      - model

  evaluate:
    desc: Scores the evaluated model beside the baselines, writes the report, and logs the run to MLflow.
    cmd: tkcast stage evaluate
    deps:
      - stages/configure/evaluate.json
      - data/raw
      - stages/tune
      - model
    outs:
      - stages/evaluate
      - reports/report.html
      - reports/explanation.json: {cache: false}
      - reports/metrics.json: {cache: false}
      - reports/error_by_step.csv: {cache: false}
      - reports/error_by_series.csv: {cache: false}
      - reports/forecast.csv: {cache: false}

params:
  - reports/overrides.json

metrics:
  - reports/metrics.json

plots:
  - reports/forecast.csv:
      title: The first test forecasts
      x: step
      y: [actual, forecast]
      x_label: steps into the test part
      y_label: value
  - reports/error_by_step.csv:
      title: Test error by step
      x: step
      y: [model, linear, seasonal_naive]
      y_label: MAE
  - reports/loss.csv:
      title: Learning, mean over the networks
      x: step
      y: [training_loss, validation_error]
      y_label: scaled error
