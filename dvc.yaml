# The stage graph. Edit params.yaml, not this file: it serves any depth and any data.
vars:
  - code: src/dbn

stages:
  plan:
    desc: Check the params, and give each stage the settings and code fingerprint it depends on.
    cmd: python pipeline/plan.py
    deps: [params.yaml, pipeline, "${code}"]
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

  finetune:
    foreach: {pretrained: "${top}", random: data, random_relu: data}
    do:
      desc: Train one arm by backprop, once for each seed.
      cmd: python pipeline/finetune.py plan/finetune@${key}.json
      deps: ["plan/finetune@${key}.json", artifacts/data, "artifacts/${item}"]
      outs: ["results/${key}"]

  generate:
    desc: Estimate likelihoods and draw samples.
    cmd: python pipeline/generate.py plan/generate.json
    deps: [plan/generate.json, artifacts/data, "artifacts/${top}"]
    outs: [results/generate]

  compare:
    desc: Compare the arms, and write the reports.
    cmd: python pipeline/compare.py plan/compare.json
    deps:
      - plan/compare.json
      - artifacts/data
      - results/pretrained
      - results/random
      - results/random_relu
      - results/reference
      - results/generate
    outs:
      - results/compare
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
