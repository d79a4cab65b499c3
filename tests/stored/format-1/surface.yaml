# The public surface of the first release, written from its code. Never regenerate it.
# `stages` are those of a project with the layers rbm1 and rbm2.
release: 0.1.0
params:
  required: [data.source, layers.*.hidden, layers.*.input, top]
  arms: [pretrained, random, random_relu]
  top_level: {seed: 0, device: auto, precision: auto}
  data:
    target: null
    task: auto
    header: auto
    drop: []
    categorical: []
    group: null
    units: auto
    binarize: none
    image_size: null
    colour: false
    validation: 0.1
    test: 0.2
    folds: auto
    user: 0
    item: 1
    liked: null
    min_likes: 5
    labels: all
  rbm: {units: auto, epochs: 50, batch_size: auto, learning_rate: auto, schedule: linear, momentum: 0.9,
    weight_decay: 0.0002, algorithm: cd, k: 1, final_k: null, chains: auto, temperatures: 10, centre: true,
    sparsity_target: auto, sparsity_cost: 0.1, learn_variance: true, resample: false}
  finetune: {epochs: 20, seeds: 5, batch_size: auto, learning_rate: 0.002, pretrained_rate: 1.0, schedule: one_cycle,
    weight_decay: 0.01, dropout: auto, input_dropout: auto, label_smoothing: 0.1, adversarial: 0.0, self_training: false,
    keep: best}
  generate: {gibbs_steps: 500, ais_steps: 500, ais_chains: 32, up_down: null}
  up_down: {joint_epochs: 50, epochs: 20, learning_rate: 0.005, k: 5, discriminative_rate: 0.0, input_dropout: 0.0,
    adversarial: 0.0}
  distributed: {processes: 1, nodes: 1}
commands:
  init:
    arguments:
    - {required: true, default: null, multiple: false}
    options:
      --preset: {required: false, default: null, multiple: false}
  check:
    arguments: []
    options: {}
  summary:
    arguments: []
    options: {}
  ui:
    arguments: []
    options:
      --port: {required: false, default: 5000, multiple: false}
  predict:
    arguments:
    - {required: true, default: null, multiple: false}
    options:
      --out: {required: true, default: null, multiple: false}
      --model: {required: false, default: results/pretrained, multiple: false}
  embed:
    arguments:
    - {required: true, default: null, multiple: false}
    options:
      --out: {required: true, default: null, multiple: false}
      --layer: {required: false, default: null, multiple: false}
      --model: {required: false, default: results/generate, multiple: false}
  score:
    arguments:
    - {required: true, default: null, multiple: false}
    options:
      --out: {required: false, default: scores.csv, multiple: false}
      --model: {required: false, default: results/generate, multiple: false}
  impute:
    arguments:
    - {required: true, default: null, multiple: false}
    options:
      --out: {required: true, default: null, multiple: false}
      --model: {required: false, default: results/generate, multiple: false}
      --seed: {required: false, default: 0, multiple: false}
  sample:
    arguments: []
    options:
      --out: {required: false, default: null, multiple: false}
      --count: {required: false, default: 64, multiple: false}
      --label: {required: false, default: null, multiple: false}
      --steps: {required: false, default: 1000, multiple: false}
      --model: {required: false, default: results/generate, multiple: false}
      --seed: {required: false, default: 0, multiple: false}
  recommend:
    arguments: []
    options:
      --user: {required: false, default: null, multiple: false}
      --likes: {required: false, default: null, multiple: true}
      --count: {required: false, default: 10, multiple: false}
      --ratings: {required: false, default: null, multiple: false}
      --model: {required: false, default: results/pretrained, multiple: false}
  export:
    arguments: []
    options:
      --out: {required: false, default: model.onnx, multiple: false}
      --model: {required: false, default: results/pretrained, multiple: false}
estimators:
  DBNClassifier:
    arguments:
    - name: hidden_layer_sizes
      kind: POSITIONAL_OR_KEYWORD
      default: [256, 256]
    - {name: init, kind: KEYWORD_ONLY, default: pretrained}
    - {name: visible_units, kind: KEYWORD_ONLY, default: auto}
    - {name: hidden_units, kind: KEYWORD_ONLY, default: auto}
    - {name: pretrain_epochs, kind: KEYWORD_ONLY, default: 20}
    - {name: pretrain_rate, kind: KEYWORD_ONLY, default: auto}
    - {name: algorithm, kind: KEYWORD_ONLY, default: cd}
    - {name: k, kind: KEYWORD_ONLY, default: 1}
    - {name: batch_size, kind: KEYWORD_ONLY, default: auto}
    - {name: epochs, kind: KEYWORD_ONLY, default: 30}
    - {name: learning_rate, kind: KEYWORD_ONLY, default: 0.004}
    - {name: dropout, kind: KEYWORD_ONLY, default: auto}
    - {name: input_dropout, kind: KEYWORD_ONLY, default: auto}
    - {name: weight_decay, kind: KEYWORD_ONLY, default: 0.01}
    - {name: validation_fraction, kind: KEYWORD_ONLY, default: 0.0}
    - {name: device, kind: KEYWORD_ONLY, default: auto}
    - {name: precision, kind: KEYWORD_ONLY, default: auto}
    - {name: random_state, kind: KEYWORD_ONLY, default: null}
    methods:
      fit:
      - {name: X, kind: POSITIONAL_OR_KEYWORD}
      - {name: y, kind: POSITIONAL_OR_KEYWORD}
      load:
      - {name: folder, kind: POSITIONAL_OR_KEYWORD}
      predict:
      - {name: X, kind: POSITIONAL_OR_KEYWORD}
      predict_proba:
      - {name: X, kind: POSITIONAL_OR_KEYWORD}
      save:
      - {name: folder, kind: POSITIONAL_OR_KEYWORD}
    inherited: [get_params, score, set_params]
    attributes: [classes_, feature_names_in_, n_features_in_]
  DBNRegressor:
    arguments:
    - name: hidden_layer_sizes
      kind: POSITIONAL_OR_KEYWORD
      default: [256, 256]
    - {name: init, kind: KEYWORD_ONLY, default: pretrained}
    - {name: visible_units, kind: KEYWORD_ONLY, default: auto}
    - {name: hidden_units, kind: KEYWORD_ONLY, default: auto}
    - {name: pretrain_epochs, kind: KEYWORD_ONLY, default: 20}
    - {name: pretrain_rate, kind: KEYWORD_ONLY, default: auto}
    - {name: algorithm, kind: KEYWORD_ONLY, default: cd}
    - {name: k, kind: KEYWORD_ONLY, default: 1}
    - {name: batch_size, kind: KEYWORD_ONLY, default: auto}
    - {name: epochs, kind: KEYWORD_ONLY, default: 30}
    - {name: learning_rate, kind: KEYWORD_ONLY, default: 0.004}
    - {name: dropout, kind: KEYWORD_ONLY, default: auto}
    - {name: input_dropout, kind: KEYWORD_ONLY, default: auto}
    - {name: weight_decay, kind: KEYWORD_ONLY, default: 0.01}
    - {name: validation_fraction, kind: KEYWORD_ONLY, default: 0.0}
    - {name: device, kind: KEYWORD_ONLY, default: auto}
    - {name: precision, kind: KEYWORD_ONLY, default: auto}
    - {name: random_state, kind: KEYWORD_ONLY, default: null}
    methods:
      fit:
      - {name: X, kind: POSITIONAL_OR_KEYWORD}
      - {name: y, kind: POSITIONAL_OR_KEYWORD}
      load:
      - {name: folder, kind: POSITIONAL_OR_KEYWORD}
      predict:
      - {name: X, kind: POSITIONAL_OR_KEYWORD}
      save:
      - {name: folder, kind: POSITIONAL_OR_KEYWORD}
    inherited: [get_params, score, set_params]
    attributes: [feature_names_in_, n_features_in_]
  DBNTransformer:
    arguments:
    - name: hidden_layer_sizes
      kind: POSITIONAL_OR_KEYWORD
      default: [256, 256]
    - {name: visible_units, kind: KEYWORD_ONLY, default: auto}
    - {name: hidden_units, kind: KEYWORD_ONLY, default: auto}
    - {name: pretrain_epochs, kind: KEYWORD_ONLY, default: 20}
    - {name: pretrain_rate, kind: KEYWORD_ONLY, default: auto}
    - {name: algorithm, kind: KEYWORD_ONLY, default: cd}
    - {name: k, kind: KEYWORD_ONLY, default: 1}
    - {name: batch_size, kind: KEYWORD_ONLY, default: auto}
    - {name: device, kind: KEYWORD_ONLY, default: auto}
    - {name: precision, kind: KEYWORD_ONLY, default: auto}
    - {name: random_state, kind: KEYWORD_ONLY, default: null}
    methods:
      fit:
      - {name: X, kind: POSITIONAL_OR_KEYWORD}
      - {name: y, kind: POSITIONAL_OR_KEYWORD, default: null}
      inverse_transform:
      - {name: X, kind: POSITIONAL_OR_KEYWORD}
      load:
      - {name: folder, kind: POSITIONAL_OR_KEYWORD}
      save:
      - {name: folder, kind: POSITIONAL_OR_KEYWORD}
      transform:
      - {name: X, kind: POSITIONAL_OR_KEYWORD}
    inherited: [fit_transform, get_feature_names_out, get_params, set_output, set_params]
    attributes: [feature_names_in_, n_features_in_]
  RBMTransformer:
    arguments:
    - {name: n_components, kind: POSITIONAL_OR_KEYWORD, default: 256}
    - {name: learning_rate, kind: KEYWORD_ONLY, default: auto}
    - {name: batch_size, kind: KEYWORD_ONLY, default: 10}
    - {name: n_iter, kind: KEYWORD_ONLY, default: 10}
    - {name: verbose, kind: KEYWORD_ONLY, default: 0}
    - {name: random_state, kind: KEYWORD_ONLY, default: null}
    - {name: visible_units, kind: KEYWORD_ONLY, default: bernoulli}
    - {name: hidden_units, kind: KEYWORD_ONLY, default: auto}
    - {name: algorithm, kind: KEYWORD_ONLY, default: auto}
    - {name: k, kind: KEYWORD_ONLY, default: 1}
    - {name: final_k, kind: KEYWORD_ONLY, default: null}
    - {name: schedule, kind: KEYWORD_ONLY, default: linear}
    - {name: momentum, kind: KEYWORD_ONLY, default: 0.0}
    - {name: weight_decay, kind: KEYWORD_ONLY, default: 0.0}
    - {name: centre, kind: KEYWORD_ONLY, default: true}
    - {name: sparsity_target, kind: KEYWORD_ONLY, default: null}
    - {name: learn_variance, kind: KEYWORD_ONLY, default: true}
    - {name: device, kind: KEYWORD_ONLY, default: auto}
    - {name: precision, kind: KEYWORD_ONLY, default: auto}
    methods:
      fit:
      - {name: X, kind: POSITIONAL_OR_KEYWORD}
      - {name: y, kind: POSITIONAL_OR_KEYWORD, default: null}
      gibbs:
      - {name: v, kind: POSITIONAL_OR_KEYWORD}
      inverse_transform:
      - {name: X, kind: POSITIONAL_OR_KEYWORD}
      load:
      - {name: folder, kind: POSITIONAL_OR_KEYWORD}
      log_likelihood:
      - {name: X, kind: POSITIONAL_OR_KEYWORD}
      - {name: steps, kind: KEYWORD_ONLY, default: 10000}
      - {name: chains, kind: KEYWORD_ONLY, default: 100}
      partial_fit:
      - {name: X, kind: POSITIONAL_OR_KEYWORD}
      - {name: y, kind: POSITIONAL_OR_KEYWORD, default: null}
      save:
      - {name: folder, kind: POSITIONAL_OR_KEYWORD}
      score_samples:
      - {name: X, kind: POSITIONAL_OR_KEYWORD}
      transform:
      - {name: X, kind: POSITIONAL_OR_KEYWORD}
    inherited: [fit_transform, get_feature_names_out, get_params, set_output, set_params]
    attributes: [components_, feature_names_in_, h_samples_, intercept_hidden_, intercept_visible_, n_features_in_,
      random_state_]
presets: [autoencoder, density, faces, fashion-mnist, hinton2006, mnist, mnist-100, mnist-1000, mnist-labels,
  recommend, table]
stages: [plan, prepare, reference, pretrain@rbm1, pretrain@rbm2, finetune@pretrained, finetune@random,
  finetune@random_relu, generate, compare]
