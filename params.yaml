# The settings of this workspace. `auto` follows from the data. Lengths are in time steps.
format: 1  # the version of this file's layout
name: tkcast  # of the MLflow experiment and the registered model
seed: 0  # the same data, settings and seed give the same numbers on one machine

data:
  target: []  # the columns to forecast
  time: []  # the time column, or a date and a time of day
  series:  # the column that tells series apart, if there are several
  known: []  # covariates known in advance, such as a weather forecast
  observed: []  # covariates known only up to the origin
  static: []  # covariates that are fixed for each series
  timezone:  # such as Europe/Berlin; empty leaves times as they are written
  holidays:  # public holidays as a covariate, such as US or AU-VIC
  freq: auto  # the step, such as 15min, h, D, B or MS; finer rows are averaged
  day_first: auto  # true reads 02/03/2024 as 2 March
  decimal: auto  # the decimal mark, "." or ","

split:
  validation_start: 0.7  # a fraction of the time span, or a time such as 2024-06-01 00:00
  test_start: 0.8  # the same; test rows are only ever scored

clean:
  max_gap: auto  # the longest gap that is interpolated: 6 hours, or one step if that is longer
  outliers: true  # replace isolated spikes by the mean of their neighbours
  iqr_factor: 3.0  # how far out a spike lies, in interquartile ranges

decompose:
  moving_average: auto  # the trailing mean that gives the trend: 25 for hourly data
  profile: true  # take out the mean daily and weekly shape of the training rows

scale:
  method: zscore  # zscore, or robust for the median and the interquartile range

window:
  lookback: auto  # what a forecast sees: seven cycles or two horizons, whichever is longer
  horizon: 24  # what it forecasts
  gap: 0  # steps skipped after the origin, for data that arrives late

model:
  preset: timetk  # the design of the network
  patch: auto  # steps in a token: a cycle, or an eighth of the look-back
  offsets: auto  # the periods of the time embedding, such as [1, 24, 168]
  width: 64  # of a token
  layers: 2  # of the Transformer
  heads: 4  # of attention; must divide the width
  dropout: 0.1  # in the Transformer
  kan_grid: 5  # spline intervals on each KAN edge
  kan_width: 64  # inputs of the KAN head, without known covariates
  step_width: 32  # of each step's covariate embedding, and of the KAN head that reads it

train:
  steps: 1200  # at most, for each network; fewer on little data
  batch_size: 32  # windows in a step
  members: 8  # networks, from different seeds, whose forecasts are averaged
  learning_rate: 0.005  # the peak, followed by a cosine decay
  warmup: 0.1  # the share of the steps spent rising to it
  weight_decay: 0.0001  # of AdamW
  clip: 1.0  # the largest gradient norm
  kan_rate: 1.0  # the splines' learning rate, as a multiple of the one above
  kan_weight_decay: 0.00001  # the splines' weight decay
  kan_clip: 0.5  # the splines' largest gradient norm
  kan_smoothness: 0.001  # the penalty on their curvature
  frequency_loss: 0.2  # the share of the loss taken on the error's spectrum; the rest is MAE
  weight_average: 0.999  # the decay of the moving average of the weights; 0 turns it off
  checks: 12  # times that the validation error is measured
  patience: 10  # checks without a gain before training stops
  device: auto  # cpu or cuda; auto takes a GPU if there is one

tune:
  enabled: true  # false trains with the values above as they stand
  trials: 6  # networks trained in each of the three stages
  batch: 2  # trials proposed at once, and so the most that run side by side
  steps: 800  # for each trial
