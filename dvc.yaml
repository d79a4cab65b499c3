# The stage graph. Edit params.yaml, not this file: it serves any depth, arms and data.
vars:
  - code: src/dbn
  - arms: {pretrained: {}, random: {}, random_relu: {}}  # params.yaml adds to these

stages:
  plan:
    desc: Check the params, and give each stage the settings and code fingerprint it depends on.
    cmd: python pipeline/plan.py
    deps: [params.yaml, pipeline, "${code}"]
    always_changed: false  # plan turns this on once the params name code of your own
    outs:
      - plan: {cache: false}

  prepare:
    desc: Read, split and encode the data.
    cmd: python pipeline/prepare.py plan/prepare.json
    deps: [plan/prepare.json, "${data.source}"]
    outs: [artifacts/data]

  # Early, so that a label budget that does not fit the data stops the run before any training.
  reference:
    desc: Score a constant guess, a linear model and gradient boosting (or PCA).
    cmd: python pipeline/reference.py plan/reference.json
    deps: [plan/reference.json, artifacts/data]
    outs: [results/reference]

  pretrain:
    foreach: ${layers}
    do:
      desc: Train one RBM on the hidden probabilities of the one below.
      cmd: python pipeline/pretrain.py plan/pretrain@${key}.json
      deps: ["plan/pretrain@${key}.json", "artifacts/${item.input}"]
      outs: ["artifacts/${key}"]

  start:
    desc: Note which stack, if any, each arm starts from, so that a new stack spares the others.
    cmd: python pipeline/start.py plan/start.json
    deps: [plan/start.json, "artifacts/${top}"]
    outs: [artifacts/_start]

  finetune:
    foreach: ${arms}
    do:
      desc: Train one arm by backprop, once for each seed.
      cmd: python pipeline/finetune.py plan/finetune@${key}.json
      deps: ["plan/finetune@${key}.json", artifacts/data, "artifacts/_start/${key}"]
      outs: ["results/${key}"]

  probe:
    desc: Measure what the stack knows before any fine-tuning.
    cmd: python pipeline/probe.py plan/probe.json
    deps: [plan/probe.json, artifacts/data, "artifacts/${top}"]
    outs: [results/probe]

  generate:
    desc: Estimate likelihoods and draw samples.
    cmd: python pipeline/generate.py plan/generate.json
    deps: [plan/generate.json, artifacts/data, "artifacts/${top}"]
    outs: [results/generate]

  compare:
    desc: Compare the arms, and write the reports.
    cmd: python pipeline/compare.py plan/compare.json
    deps: [plan/compare.json, artifacts/data, results]
    outs:
      - artifacts/_compare
      - reports/index.html: {cache: false}
      - reports/README.md: {cache: false}
      - reports/curves.png: {cache: false}
      - reports/features.png: {cache: false}
      - reports/curves.csv: {cache: false}
    metrics:
      - reports/comparison.json: {cache: false}

plots:
  - Validation score by epoch:
      x: epoch
      y: {reports/curves.csv: [pretrained, random, random_relu]}
      y_label: mean over seeds
  - reports/curves.png
