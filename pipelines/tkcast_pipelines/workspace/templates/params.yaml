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
  issued:  # the column that says when each row was issued, in an archive of forecasts
  baseline:  # the column of your present forecast of the first target, to compare with
  stockout: auto  # a yes/no column for steps that were out of stock, or none; auto finds a name such as out_of_stock
  settling:  # how long readings are provisional, such as 3d; nothing learns from them until then
  timezone:  # such as Europe/Berlin; empty leaves times as they are written
  holidays:  # public holidays as a covariate, such as US or AU-VIC
  freq: auto  # the step, such as 15min, h, D, B or MS
  aggregate: auto  # of the rows that share a step: mean, sum or count; under the last two, a step without a row is 0
  time_labels: auto  # where times are not dates: weeks, fiscal_years, four_weeks (13 a year) or steps
  hour_ending: auto  # true if a stamp marks the end of its interval, as 24:00 does
  periods_a_day: auto  # where a second time column numbers them from 1, such as 48 half-hours
  day_first: auto  # true reads 02/03/2024 as 2 March
  decimal: auto  # the decimal mark, "." or ","
  encoding: auto  # of files that are not Unicode, such as cp1251 or shift_jis; auto is cp1252

validate:
  rules: []  # Great Expectations that stop a run or a batch, such as [{type: expect_column_values_to_be_between, column: humidity, max_value: 100}]

split:
  validation_start: 0.7  # a fraction of the time covered, or a time such as 2024-06-01 00:00
  test_start: 0.8  # a fraction or a time, as for validation_start; test rows are only ever scored
  related: auto  # true keeps all series on one calendar; false holds out and forecasts each from its own end

clean:
  max_gap: auto  # the longest gap that is interpolated: 6 hours, or one step if that is longer
  outliers: true  # replace isolated spikes by the mean of their neighbours
  iqr_factor: 3.0  # how far out a spike lies, in interquartile ranges
  faults: true  # mask placeholders such as -9999, stuck readings and the like
  level_shifts: true  # after a clear step to a new level, forecast from that level

decompose:
  moving_average: auto  # the trailing mean that gives the trend: 25 for hourly data
  centred: false  # centre the trend's moving average, within each input window
  profile: auto  # true takes out the mean daily and weekly shape of the training rows
  box_cox: false  # transform a target whose swings grow with its level

scale:
  method: zscore  # zscore, or robust for the median and the interquartile range

window:
  lookback: auto  # the steps that a forecast sees: seven cycles or two horizons, whichever is longer
  history: auto  # the steps that far offsets and other contenders reach: four weeks, or 15 months of days
  horizon: 24  # the steps that are forecast
  gap: 0  # steps skipped after the origin, for data that arrives late
  issue_time:  # when tomorrow's forecast is due, such as "10:00"; the gap and the horizon then follow from it
  delay: auto  # the age of the latest reading at the issue time, such as 24h; auto is since midnight

ensemble:
  contenders: auto  # the models to blend, such as [timetk, lightgbm] or package.module:Class; auto is all that suit
  pretrained:  # a Chronos model that contends too, such as amazon/chronos-2 or a folder; it needs the extra `pretrained`

model:
  preset: timetk  # timetk, timetk-head, timetk-ffn or emaformer; it fills the keys that are `auto` or absent

  inputs: auto  # of each step: values, components (residual and trend) or both
  instance_norm: auto  # of each window: none, revin, revin_trend or difference
  mask_missing: true  # mark absent values and bar attention to them; false fills in zeros
  skip: auto  # true adds a linear map from look-back to horizon, started at the ridge solution
  expectation: auto  # true takes the known covariates' effect out of the look-back and puts it on the forecast
  covariate_layer: auto  # kan or linear
  step_width: 32  # of each step's covariate embedding
  patch: auto  # steps in a token: a cycle, or a part of the look-back; 1 gives a token for each step

  embeddings: auto  # any of [phase, position, shifted, sinusoidal, ema]
  offsets: auto  # of the time tables, such as [1, 24, 168]
  offset_groups: []  # targets with offsets of their own, such as [{targets: [a, b], offsets: [1, 12]}]
  fusion: softmax  # of the offsets' tables: softmax, concat or gate
  shifts: auto  # shifted tables: 2, or 4 from 50,000 rows
  shift_step: 1  # the steps between the shifted tables
  shift_direction: ahead  # which way the tables are shifted: ahead or behind
  table_rank: 0  # factor the time tables to this rank; 0 keeps them whole
  cache_embeddings: true  # fuse the shifted tables once, ahead of forecasting
  ema_alphas: [0.1, 0.3, 0.5, 0.7, 0.9]  # the weight of the newest value in each exponential average
  ema_fusion: concat  # how the exponential averages are joined: concat, bottleneck or weights

  width: auto  # the numbers in a token
  layers: auto  # the Transformer's depth
  heads: auto  # of attention; must divide the width
  norm: auto  # rms or layer
  feed_forward: auto  # mlp or kan
  feed_forward_width: auto  # of the feed-forward block's hidden layer
  dropout: auto  # on each block's output
  attention_dropout: auto  # on the attention weights
  causal: auto  # true lets a token attend only to earlier ones
  attention_span: auto  # the share of the window within a token's reach
  attention_temperature: auto  # true learns a temperature for each attention head
  relative_bias: auto  # true learns a bias from the distance between tokens
  channel_attention: false  # let the targets attend to each other

  readout: auto  # what the head reads: steps, all, last or pooling
  offset_values: true  # give the `steps` readout the look-back's values at each offset
  far_offsets: auto  # true lets a gate mix in recent cycles, last month, last year and a regression on covariates
  head: auto  # kan, mlp or linear
  head_layers: auto  # the depth of a KAN or MLP head
  head_width: 64  # of the head's hidden layers
  head_experts: 1  # more gives several heads under a gate
  kan_basis: spline  # spline or rbf
  kan_grid: 5  # intervals on each KAN edge

train:
  steps: 1200  # at most, for each network; fewer on little data
  batch_size: auto  # windows in a step
  members: auto  # at most: networks, from different seeds, whose forecasts are averaged
  member_gain: 0.006  # networks are doubled while that lowers the validation error by this share; 0 trains them all
  learning_rate: auto  # the peak of the schedule
  schedule: auto  # cosine, one_cycle or restarts
  warmup: auto  # the share of the steps spent rising to the peak learning rate
  weight_decay: 0.0001  # of AdamW
  clip: 1.0  # the largest gradient norm
  kan_rate: auto  # the learning rate of the KAN's curves, as a multiple of train.learning_rate
  kan_weight_decay: 0.00001  # the weight decay of the KAN's curves
  kan_clip: 0.5  # the largest gradient norm of the KAN's curves
  kan_smoothness: auto  # the penalty on the curvature of the KAN's curves
  loss: auto  # mae, mse or huber
  frequency_loss: auto  # the share of the loss taken instead on the error's spectrum
  amplitude_loss: auto  # the weight of an added loss on the forecast's amplitudes
  difference_loss: auto  # the weight of an added loss on the forecast's step-to-step changes
  averaging: ema  # of the weights: ema, best (the five best checks) or none
  ema_decay: 0.999  # the decay of the weights' average; it is lower early in a run
  calibrate: auto  # true fits a last linear correction on validation
  checks: 10  # times that the validation error is measured
  patience: 5  # checks without a gain before training stops
  accumulate: 1  # parts into which a batch is split, to save memory
  checkpointing: false  # recompute the Transformer's layers in the backward pass, to save memory
  mixed_precision: auto  # bfloat16 in the Transformer; auto uses it on a GPU that has it
  device: auto  # cpu or cuda; auto takes a GPU if there is one
  processes: 1  # GPUs or cores that share each network's batches, by DistributedDataParallel

tune:
  enabled: true  # false trains with the settings as they stand
  trials: 6  # the most networks trained in each stage
  batch: 2  # trials proposed at once, and so the most that run side by side
  patience: 1  # a stage ends after this many batches in a row without a new winner
  steps: 400  # for each trial
  folds: auto  # stretches that a trial is validated on: 1, or 3 if the validation part is short
  lookbacks: []  # look-backs to choose among first, by the linear skip, such as [336, 720]

intervals:
  quantiles: [0.1, 0.5, 0.9]  # the columns beside each forecast; any from 0.001 to 0.999, without retraining
  point: auto  # what the column `forecast` holds: mean or median; auto is the mean for counts and sums of sales
  track: true  # widen or narrow the bands as actual values arrive

# No stage reads the rest, so changing it retrains nothing.
source:
  url:  # where `ingest` fetches new rows: a SQLAlchemy or fsspec URL, with $NAME for a secret
  table:  # of a database
  query:  # in place of the table
  revised: 7d  # how far back from a database's latest reading its rows are fetched again

submit:
  file: csv  # csv or xlsx, for each day's forecast in outbox/
  layout: long  # long: a row for each period; wide: a column for each
  stamps: beginning  # name each period by its beginning, or by its ending
  by: []  # also write totals by these id or static columns, or by [all], to outbox/totals-*.csv
  cumulative: false  # true makes that file, with or without submit.by, sum from the first step
  notify:  # a Prefect notification block, such as custom-webhook/ops
  url:  # a database that gets each scheduled forecast too, as a SQLAlchemy URL
  table: forecasts  # the table there, which is made if it is absent

adapt:
  day: auto  # the steps that count as a day in this section: a calendar day, or one step if that is longer
  holdout: 7  # days on which a challenger is judged; at least two horizons
  least_gain: 0.03  # the share of the champion's error that an adapter must save, besides beating the noise
  rank: 8  # of a new LoRA adapter
  steps: auto  # of an adaptation; auto is a 25th of train.steps, and at least 30
  learning_rate: 0.005  # of an adaptation
  half_life: 14  # days after which a recent row is drawn half as often
  older_share: 0.2  # the share of windows drawn evenly from all the rows
  drift_error: 1.5  # drift is an error of this many times the expected one
  drift_shift: 3.5  # drift is also a column that moves this many times as far as usual
  correct: true  # correct forecasts by their recent residuals, while that helps
