# The settings of this workspace. `auto` follows from the data or from model.preset. Lengths are in time steps.
# You can add any other key: tkcast's docs/configuration.md lists them all.
format: 2  # the version of this file's layout
name: tkcast  # of the MLflow experiment and the registered model
seed: 0  # the same data, settings and seed give the same numbers on one machine

data:
  target: []  # the columns to forecast
  time: []  # the time column, or its parts, such as a date and an hour
  series:  # the column that tells series apart, or a list such as [store, item]
  known: []  # covariates known in advance, such as a weather forecast
  observed: []  # covariates known only up to the origin
  static: []  # covariates that are fixed for each series
  timezone:  # such as Europe/Berlin; empty leaves times as they are written
  holidays:  # public holidays as a covariate, such as US or AU-VIC
  freq: auto  # the step, such as 15min, h, D, B or MS
  aggregate: auto  # of the rows that share a step: mean, sum or count; under the last two, a step without a row is 0

validate:
  rules: []  # Great Expectations that stop a run or a batch, such as [{type: expect_column_values_to_be_between, column: humidity, max_value: 100}]

split:
  validation_start: 0.7  # a fraction of the time covered, or a time such as 2024-06-01 00:00
  test_start: 0.8  # a fraction or a time, as for validation_start; test rows are only ever scored

clean:
  max_gap: auto  # the longest gap that is interpolated: 6 hours, or one step if that is longer
  outliers: true  # replace isolated spikes by the mean of their neighbours
  faults: true  # mask placeholders such as -9999, stuck readings and the like

decompose:
  box_cox: false  # transform a target whose swings grow with its level

scale:
  method: zscore  # zscore, or robust for the median and the interquartile range

window:
  lookback: auto  # the steps that a forecast sees: seven cycles or two horizons, whichever is longer
  horizon: 24  # the steps that are forecast
  gap: 0  # steps skipped after the origin, for data that arrives late
  issue_time:  # when tomorrow's forecast is due, such as "10:00"; the gap and the horizon then follow from it
  delay: auto  # the age of the latest reading at the issue time, such as 24h; auto is since midnight

ensemble:
  contenders: auto  # the models to blend, such as [timetk, lightgbm] or package.module:Class; auto is all that suit
  pretrained:  # a Chronos model that contends too, such as amazon/chronos-2 or a folder; it needs the extra `pretrained`

model:
  preset: timetk  # timetk, timetk-head, timetk-ffn or emaformer; it fills the keys that are `auto` or absent
  width: auto  # the numbers in a token
  layers: auto  # the Transformer's depth

train:
  steps: 1200  # at most, for each network; fewer on little data
  members: auto  # at most: networks, from different seeds, whose forecasts are averaged
  learning_rate: auto  # the peak of the schedule
  loss: auto  # mae, mse or huber
  device: auto  # cpu or cuda; auto takes a GPU if there is one

tune:
  enabled: true  # false trains with the settings as they stand
  trials: 6  # the most networks trained in each stage

intervals:
  quantiles: [0.1, 0.5, 0.9]  # the columns beside each forecast; any from 0.001 to 0.999, without retraining
  point: auto  # what the column `forecast` holds: mean or median; auto is the mean for counts and sums of sales

# No stage reads the rest, so changing it retrains nothing.

submit:
  file: csv  # csv or xlsx, for each day's forecast in outbox/
  notify:  # a Prefect notification block, such as custom-webhook/ops
