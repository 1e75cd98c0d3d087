# "auto" leaves a choice to the data. A key that you delete takes the value shown here.
# Change a value and run `dvc repro`, or try one with `dvc exp run -S train.kernel=thin_plate`.

seed: 0
experiment: rbflow  # its name in MLflow

data:
  # A table, a folder of images, builtin:NAME, uci:ID or torchvision:NAME.
  source: builtin:iris
  # The column to predict. null is the last one.
  target: null
  task: auto  # or classification, regression
  weight: null  # a column of row weights
  test_source: null  # a separate table or folder to test on
  image_column: auto  # the column of image paths, in a table that lists images
  separator: auto  # or tab, space, or one character
  decimal: auto  # or "." or ","
  header: auto  # or true, false, or the header's row number
  encoding: utf-8
  sheet: null  # of an Excel file
  date_order: auto  # or dmy, mdy
  missing: []  # more words that mean "no value"
  timeout: 30  # seconds, for uci:ID
  retries: 3

prepare:
  test_size: 0.3  # a fraction, or a number of rows
  time: auto  # the column that puts the rows in time order, or null for none
  group: auto  # the column whose equal values stay on one side of every split, or null
  ordered: false  # true tests on the last rows of the file, whatever their dates
  n_folds: auto  # validation folds: 1 is a holdout, 0 is none
  validation_fraction: 0.2  # the size of a holdout
  scaling: auto  # or zscore, none
  keep: []  # columns to use although they look like ids or personal data
  drop: []  # columns to leave out
  categorical: []  # columns whose numbers are categories
  text: []  # columns of free text, to use whether or not they seem to help
  images: []  # columns of image paths, beside the others
  skip_broken: false  # true leaves out images that cannot be read

embed:  # images only
  backbone: auto  # a timm or torchvision name, or small
  weights: pretrained  # or random, or a file
  image_size: auto
  precision: auto  # or float32

cluster:
  n_centers: auto
  center_init: kmeans  # or sample, random
  classwise: true  # k-means within each class

train:
  recipe: auto  # or exemplar, voting, refined, solved, discriminant
  kernel: auto  # or gaussian, inverse_quadratic, quadratic, linear, thin_plate
  metric: auto  # or euclidean, diagonal, full, local
  rank: auto  # of each center's own term in a local metric: a number, or full
  projection: auto  # dimensions of a shared linear map before the metric, or null
  width: auto
  shared_width: auto
  n_layers: 1
  solve: auto  # the output layer in closed form
  ridge: auto  # 0 is the pseudo-inverse
  refine: auto  # gradient descent on everything
  output_init: class  # or random
  epochs: auto
  batch_size: auto  # or a number, or full
  learning_rate: auto
  schedule: one_cycle  # or constant
  weight_decay: auto
  noise: auto  # added to the inputs, in standard deviations
  patience: 10  # epochs without a gain before stopping, or null
  kmeans_weight: auto  # lambda, the weight of the k-means loss
  loss: auto  # for a number: squared_error, poisson, gamma, tweedie or quantile
  quantile: null  # the quantile to predict, such as 0.9
  tweedie_power: 1.5
  exposure: null  # a column that multiplies the prediction, such as the years insured
  monotonic_cst: null  # columns that may only raise or lower it, as in {age: 1, income: -1}
  class_weight: null  # or balanced, or a mapping such as {spam: 5}
  costs: null  # of missing a class, as in {bad: 5}, or of each mistake, as in {bad: {good: 5}}
  calibrate: true
  false_alarm_rate: 0.05  # the share of ordinary inputs that are flagged as novel
  keep_examples: true  # false keeps training examples out of the model and the report

finetune:  # images only: training the CNN, for the RBF head and the softmax baseline alike
  enabled: auto  # only if the CNN is not pretrained
  epochs: auto
  batch_size: auto
  learning_rate: auto
  weight_decay: 0.05
  unfreeze: all  # or how many of the last blocks
  augment: auto  # or none, shift, crop, autoaugment
  flip: auto
  mixed_precision: auto
  patience: 5

baselines:
  models: [svm, knn, mlp, boosting, linear, softmax]  # each runs where it applies
  max_rows: auto  # past this, a baseline learns from a sample; null is no limit

cross_validation:  # for small tables, where one split says little
  repeats: 0
  n_folds: 5

report:
  groups: []  # columns whose values are each scored, also ones left out of training
  class_of_interest: null  # null is the costliest class to miss, or else the rarest

compute:
  device: auto  # or cpu, cuda
  processes: 1  # more than one runs embed, cluster and train under torchrun
